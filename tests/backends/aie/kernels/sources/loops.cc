// Each loop makes n trips where it can, and promises from 3 to 5. The tests find their lines by the comments.
#include "aie_kernel_utils.h"
#include <span>

#define LEAST 3

constexpr int sum_below(int n) {
  int sum = 0;
  AIE_LOOP_MIN_ITERATION_COUNT(2)
  for (int i = 0; i < n; i++) sum += i;
  return sum;
}
static_assert(sum_below(4) == 6);

extern "C" int loops(int which, int n) {
  int trips = 0, items[16] = {};
  const char *text = "for (;;) chess_loop_range(9, 9) )";
  switch (which) {
  case 0:
    AIE_LOOP_MIN_ITERATION_COUNT(3) // own_macro
    AIE_LOOP_UNROLL_FULL
    for (int i = 0; i < n; i++) trips++;
    break;
  case 1:
    AIE_PREPARE_FOR_PIPELINING
    AIE_LOOP_RANGE(3, 5) // range
    for (int i = 0; assert(text != NULL), i < n; i++) trips++;
    break;
  case 2:
    for (int i = 0; i < n; i++)
      chess_prepare_for_pipelining chess_loop_range(3, 5) { trips++; } // chess
    break;
  case 3:
#pragma clang loop min_iteration_count(LEAST) max_iteration_count(5) // pragma
    for (int i = 0; i < n; i++) trips++;
    break;
  case 4:
    [[using chess: min_loop_count(LEAST), max_loop_count((2 + 3))]] // attribute
    for (int i = 0; i < n; i++) trips++;
    break;
  case 5:
    AIE_LOOP_RANGE(3, 5) // while
    while (trips < n) trips++;
    break;
  case 6:
    AIE_LOOP_RANGE(3, 5) // do
    do { trips++; } while (trips < n);
    break;
  case 7:
    AIE_LOOP_RANGE(3, 5) // range_for
    for (int &item : std::span(items, n)) trips += 1 + item;
    break;
  case 8:
    AIE_LOOP_RANGE(3, 5) // outer
    for (int i = 0; i < n; i++) {
      for (int j = 0; j < 9; j++) if (j == 7) break;
      AIE_LOOP_RANGE(2, 2)
      for (int j = 0; j < 2; j++) trips += j;
    }
    break;
  case 9:
    for (int i = 0; i < 9; i++)
      AIE_LOOP_RANGE(3, 5) // inner
      for (int j = 0; j < n; j++) trips += i == 0;
    break;
  case 10:
    if (n > 0)
      AIE_LOOP_RANGE(3, 5) // continue
      for (int i = 0; i < n; i++) { trips++; continue; }
    else
      trips = -1;
    break;
  case 11:
    for (int i = 0; i < n; i++) chess_loop_range(3, ) trips++; // open_range
    break;
  case 12:
    AIE_LOOP_MAX_ITERATION_COUNT(5) // break
    AIE_LOOP_MIN_ITERATION_COUNT(3)
    for (;;) if (++trips == n) break;
    break;
  case 13:
    AIE_LOOP_RANGE(3, 5) // bare_do
    do if (n) do trips++; while (false); else while (trips) trips--; while (trips < n);
    break;
  case 14:
    AIE_LOOP_RANGE(3, 5) // declaring
    while (int left = n - trips) trips += left > 0;
    break;
  case 15:
    AIE_LOOP_RANGE(3, 5) // braced_list
    for (int step : {n, 0}) trips += step;
    break;
  case 16:
    AIE_LOOP_MIN_ITERATION_COUNT(3) // return
    for (int item : items) if (++trips == n) return trips;
  }
  return trips;
}
