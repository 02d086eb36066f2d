/* What a kernel needs in order to run as plain C, one work-item after another. */
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "range.h"

#define DEVICE static inline
#define MOST_ITEMS 4096 /* in a work-group with barriers */

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#include "images.h"

static struct {
  Range range;
  size_t groups[3], group_id[3], local_id[3];
} work;

DEVICE uint get_work_dim(void) { return work.range.axes; }
DEVICE size_t get_global_offset(uint axis) { return 0 * axis; }
DEVICE size_t get_global_size(uint axis) { return axis < 3 ? work.range.global[axis] : 1; }
DEVICE size_t get_local_size(uint axis) { return axis < 3 ? work.range.local[axis] : 1; }
DEVICE size_t get_num_groups(uint axis) { return axis < 3 ? work.groups[axis] : 1; }
DEVICE size_t get_group_id(uint axis) { return axis < 3 ? work.group_id[axis] : 0; }
DEVICE size_t get_local_id(uint axis) { return axis < 3 ? work.local_id[axis] : 0; }
DEVICE size_t get_global_id(uint axis) {
  return get_group_id(axis) * get_local_size(axis) + get_local_id(axis);
}

DEVICE void mem_fence(uint flags) { (void)flags; }
DEVICE int leading_zeros(ulong bits) { return bits ? __builtin_clzl(bits) : 64; }
DEVICE int count_ones(ulong bits) { return __builtin_popcountl(bits); }

DEVICE void set_range(const Range* range) {
  work.range = *range;
  for (int axis = 0; axis < 3; axis++) work.groups[axis] = range->global[axis] / range->local[axis];
}

#define FOR_EACH(id, count)                  \
  for (id[2] = 0; id[2] < count[2]; id[2]++) \
    for (id[1] = 0; id[1] < count[1]; id[1]++) for (id[0] = 0; id[0] < count[0]; id[0]++)
#define FOR_EACH_GROUP FOR_EACH(work.group_id, work.groups)
#define FOR_EACH_ITEM FOR_EACH(work.local_id, work.range.local)

/* With barriers, the work-items of a group take turns. At a barrier each function returns, and in
   the item's next turn it jumps back to where it was. So it keeps its variables in a struct. */
#define FOR_EACH_TURN for (first_turn(); turn.left; next_turn())

static struct {
  size_t item, items, left;
  bool is_waiting, has_waited[MOST_ITEMS], has_ended[MOST_ITEMS];
} turn;

DEVICE void barrier(uint flags) {
  (void)flags;
  turn.is_waiting = turn.has_waited[turn.item] = !turn.has_waited[turn.item];
}

/* Tells a function to return for now, and notes where it is to go on. */
DEVICE bool must_wait(int* resume_at, int place) {
  *resume_at = turn.is_waiting ? place : 0;
  return turn.is_waiting;
}

DEVICE void first_turn(void) {
  turn.items = turn.left = work.range.local[0] * work.range.local[1] * work.range.local[2];
  turn.item = 0;
  memset(turn.has_ended, 0, turn.items);
  memset(work.local_id, 0, sizeof work.local_id);
}

DEVICE void next_turn(void) {
  turn.left -= turn.has_ended[turn.item] = !turn.is_waiting;
  turn.is_waiting = false;
  do {
    if (++turn.item == turn.items) turn.item = 0;
    for (int axis = 0; axis < 3 && ++work.local_id[axis] == work.range.local[axis]; axis++)
      work.local_id[axis] = 0;
  } while (turn.left && turn.has_ended[turn.item]);
}
