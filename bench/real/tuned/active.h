/* The list of active places, for models in which most cells do nothing. A step works out every
 * listed place, meets, and then stores the results and wakes the places that they reach. */
#include "peer.h"

static int *active;
static atomic_int active_count;
static atomic_char *is_listed;

static void start_list(void) {
  active = ARRAY(int), is_listed = ARRAY(atomic_char), active_count = 0;
}

INLINE void wake(int place) {
  if (!atomic_load_explicit(&is_listed[place], memory_order_relaxed) &&
      !atomic_exchange(&is_listed[place], 1))
    active[active_count++] = place;
}

/* Drops the places for which the condition is false. */
#define KEEP_ONLY(place, condition) do { \
    if (me->id == 0) { \
      int kept = 0; \
      for (int k = 0, count = active_count; k < count; k++) { \
        const int place = active[k]; \
        if (condition) active[kept++] = place; \
        else atomic_store_explicit(&is_listed[place], 0, memory_order_relaxed); \
      } \
      active_count = kept; \
    } \
    meet(me); \
  } while (0)
