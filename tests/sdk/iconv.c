// A libiconv that knows no encoding. Rust's `libc` crate links every program with the library.
#include <errno.h>
#include <iconv.h>

iconv_t iconv_open(const char *to, const char *from) { return errno = EINVAL, (iconv_t)-1; }
size_t iconv(iconv_t state, char **input, size_t *left, char **output, size_t *room) { return errno = EBADF, -1; }
int iconv_close(iconv_t state) { return errno = EBADF, -1; }
