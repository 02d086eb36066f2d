#include "buffer.h"

#include <string.h>

#define MODULUS 65521

bool buffer_append(buffer *b, const byte *bytes, size_t count)
{
    if (buffer_room(b) < count && !buffer_grow(b, count))
        return false;
    memcpy(b->data + b->length, bytes, count);
    b->length += count;
    return true;
}

unsigned long buffer_checksum(b)
    const buffer *b;
{
    unsigned long low = 1, high = 0;
    for (size_t i = 0; i < b->length; i++) {
        low = (low + b->data[i]) % MODULUS;
        high = (high + low) % MODULUS;
    }
    return high << 16 | low;
}
