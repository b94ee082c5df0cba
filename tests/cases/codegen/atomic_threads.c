// Atomics stay atomic and ordered between threads: no load is hoisted out of a wait, and no update is lost.
#include "check.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 4, ROUNDS = 20000 };
static atomic_int started, counted;
static atomic_flag lock = ATOMIC_FLAG_INIT;
static long guarded, message;

static void *work(void *unused) {
  while (!atomic_load_explicit(&started, memory_order_acquire)) {}
  CHECK(message == 42);
  for (int round = 0; round < ROUNDS; round++) {
    counted++;
    while (atomic_flag_test_and_set_explicit(&lock, memory_order_acquire)) sched_yield();
    guarded += 2;
    atomic_flag_clear_explicit(&lock, memory_order_release);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  for (int index = 0; index < THREADS; index++) pthread_create(&threads[index], NULL, work, NULL);
  message = 42;
  atomic_thread_fence(memory_order_seq_cst);
  atomic_store_explicit(&started, 1, memory_order_relaxed);
  for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
  CHECK(counted == THREADS * ROUNDS && guarded == 2 * THREADS * ROUNDS);
}
