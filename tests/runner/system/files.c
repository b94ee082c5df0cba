// File descriptors and mappings, whose flags and structures differ.
#include "architecture.h"
#include "system.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>

typedef struct {
  int darwin, host;
} Flag;

static int host_flags(int flags, const Flag *table, size_t count) {
  int result = 0;
  for (size_t index = 0; index < count; index++)
    if (flags & table[index].darwin) result |= table[index].host;
  return result;
}

DEFINE(int, open, const char *path, int flags, ...) {
  static const Flag table[] = {
      {0x1, O_WRONLY},  {0x2, O_RDWR},    {0x4, O_NONBLOCK}, {0x8, O_APPEND},         {0x100, O_NOFOLLOW},
      {0x200, O_CREAT}, {0x400, O_TRUNC}, {0x800, O_EXCL},   {0x100000, O_DIRECTORY}, {0x1000000, O_CLOEXEC},
  };
  flags = host_flags(flags, table, COUNT(table));
  va_list list;
  START_ARGUMENTS(list);
  int mode = flags & O_CREAT ? va_arg(list, int) : 0;
  va_end(list);
  return open(path, flags, mode);
}

DEFINE(void *, mmap, void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
  static const Flag table[] = {{0x1, MAP_SHARED}, {0x2, MAP_PRIVATE}, {0x10, MAP_FIXED}, {0x1000, MAP_ANONYMOUS}};
  return mmap(address, size, protection, host_flags(flags, table, COUNT(table)), descriptor, offset);
}

typedef struct {
  int32_t device;
  uint16_t mode, links;
  uint64_t inode;
  uint32_t user, group;
  int32_t special_device;
  struct timespec accessed, modified, changed, born;
  int64_t size, blocks;
  int32_t block_size, unused[7];
} Status;

static int convert_status(int result, const struct stat *host, Status *status) {
  if (result == 0)
    *status = (Status){host->st_dev,  host->st_mode, host->st_nlink,  host->st_ino,    host->st_uid,
                       host->st_gid,  host->st_rdev, host->st_atim,   host->st_mtim,   host->st_ctim,
                       host->st_ctim, host->st_size, host->st_blocks, host->st_blksize};
  return result;
}

#define STATUS_FUNCTION(name, Subject)                                                                                 \
  DEFINE(int, name, Subject subject, Status *status) {                                                                 \
    struct stat host;                                                                                                  \
    return convert_status(name(subject, &host), &host, status);                                                        \
  }                                                                                                                    \
  EXPORT(name##$INODE64, darwin_##name)

STATUS_FUNCTION(stat, const char *);
STATUS_FUNCTION(lstat, const char *);
STATUS_FUNCTION(fstat, int);
