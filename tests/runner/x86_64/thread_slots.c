// Allocators reach the slots of pthread's keys directly, through %gs. The first tells threads apart.
#include "../loader/loader.h"

#include <asm/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void set_up_thread_slots(void) {
  static thread_local void *slots[THREAD_SLOTS];
  slots[0] = slots;
  syscall(SYS_arch_prctl, ARCH_SET_GS, slots);
}

void redirect_thread_slots(const Image *image) {}
