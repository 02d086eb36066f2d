#ifndef BUFFER_H
#define BUFFER_H

#include <stdbool.h>
#include <stddef.h>

typedef unsigned char byte;

typedef struct {
    byte *data;
    size_t length, capacity;
    const char *label;
} buffer;

static inline size_t buffer_room(const buffer *b) { return b->capacity - b->length; }

bool buffer_grow(buffer *b, size_t extra);
bool buffer_append(buffer *b, const byte *bytes, size_t count);

#endif
