// Folders, signals, children, semaphores and the slots of a thread act as on macOS.
//# only: native
#include "check.h"
#include <dirent.h>
#include <dispatch/dispatch.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void check_folders(void) {
  CHECK(mkdir("folder", 0700) == 0);
  DIR *folder = opendir("folder");
  int file = openat(dirfd(folder), "file", O_CREAT | O_WRONLY | O_APPEND, 0600);
  CHECK(fcntl(file, F_GETFL) == (O_WRONLY | O_APPEND) && symlink("file", "folder/link") == 0);
  int found = 0;
  for (struct dirent *entry; (entry = readdir(folder));)
    found += entry->d_type == DT_LNK && entry->d_namlen == 4 && !strcmp(entry->d_name, "link");
  struct stat status;
  CHECK(found == 1 && fstatat(AT_FDCWD, "folder/link", &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode));
  CHECK(unlinkat(dirfd(folder), "link", 0) == 0 && unlink("folder/file") == 0 && closedir(folder) == 0);
  CHECK(unlinkat(AT_FDCWD, "folder", AT_REMOVEDIR) == 0);
}

static volatile int received;
static void receive(int number, siginfo_t *information, void *context) { received = number + information->si_signo; }

static void check_signals(void) {
  sigset_t mask = sigmask(SIGUSR1);
  CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = receive, .sa_flags = SA_SIGINFO}, NULL) == 0);
  CHECK(sigprocmask(SIG_BLOCK, &mask, NULL) == 0 && raise(SIGUSR1) == 0 && received == 0);
  CHECK(sigprocmask(SIG_UNBLOCK, &mask, NULL) == 0 && received == 2 * SIGUSR1);
  pid_t child;
  int status;
  CHECK(posix_spawnp(&child, "sh", NULL, NULL, (char *[]){"sh", "-c", "kill -USR2 $$", NULL}, (char *[]){NULL}) == 0);
  CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGUSR2);
}

static void *first_slot(void) {
  void **slots;
#ifdef __x86_64__
  __asm__("movq %%gs:0, %0" : "=r"(slots));
  return slots;
#else
  __asm__("mrs %0, tpidrro_el0" : "=r"(slots));
  return slots[0];
#endif
}

static void *work(void *semaphore) {
  char *top = pthread_get_stackaddr_np(pthread_self()), *here = __builtin_frame_address(0);
  CHECK(here < top && here > top - pthread_get_stacksize_np(pthread_self()));
  dispatch_semaphore_signal(semaphore);
  return first_slot();
}

static void check_threads(void) {
  dispatch_semaphore_t semaphore = dispatch_semaphore_create(0);
  CHECK(dispatch_semaphore_wait(semaphore, dispatch_time(DISPATCH_TIME_NOW, 1000)) != 0);
  pthread_t thread;
  void *slot;
  CHECK(pthread_create(&thread, NULL, work, semaphore) == 0);
  CHECK(dispatch_semaphore_wait(semaphore, DISPATCH_TIME_FOREVER) == 0);
  CHECK(pthread_join(thread, &slot) == 0 && slot && slot != work(semaphore));
}

int main(void) {
  check_folders();
  check_signals();
  check_threads();
  fenv_t saved;
  CHECK(fesetround(FE_UPWARD) == 0 && fegetenv(&saved) == 0 && fesetenv(FE_DFL_ENV) == 0);
  CHECK(fegetround() == FE_TONEAREST && fesetenv(&saved) == 0 && fegetround() == FE_UPWARD);
}
