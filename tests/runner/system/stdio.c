// Streams and formatted text. Apple's headers reach into FILE, so programs get a wrapper around glibc's.
#include "architecture.h"
#include "system.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// With both counts at zero, the inline getc and putc always call us. Libraries leave an unbuffered stream alone.
enum { UNBUFFERED = 2 };
typedef struct {
  unsigned char *position;
  int readable, writable;
  short flags;
  char unused[134];
  FILE *host;
} Stream;

static Stream standard_streams[3];
static Stream *input = &standard_streams[0], *output = &standard_streams[1], *errors = &standard_streams[2];
EXPORT(__stdinp, input);
EXPORT(__stdoutp, output);
EXPORT(__stderrp, errors);

[[gnu::constructor]] static void connect_standard_streams(void) {
  *input = (Stream){.flags = UNBUFFERED, .host = stdin};
  *output = (Stream){.flags = UNBUFFERED, .host = stdout};
  *errors = (Stream){.flags = UNBUFFERED, .host = stderr};
}

static Stream *wrap(FILE *host) {
  if (!host) return nullptr;
  Stream *stream = malloc(sizeof *stream);
  *stream = (Stream){.flags = UNBUFFERED, .host = host};
  return stream;
}

DEFINE(Stream *, fopen, const char *path, const char *mode) { return wrap(fopen(path, mode)); }
DEFINE(Stream *, fdopen, int descriptor, const char *mode) { return wrap(fdopen(descriptor, mode)); }
DEFINE(Stream *, tmpfile) { return wrap(tmpfile()); }

DEFINE(Stream *, freopen, const char *path, const char *mode, Stream *stream) {
  return freopen(path, mode, stream->host) ? stream : nullptr;
}

DEFINE(int, fclose, Stream *stream) {
  int result = fclose(stream->host);
  if (stream != input && stream != output && stream != errors) free(stream);
  return result;
}

DEFINE(int, __srget, Stream *stream) {
  stream->readable = 0;
  return getc(stream->host);
}

DEFINE(int, __swbuf, int character, Stream *stream) {
  stream->writable = 0;
  return putc(character, stream->host);
}

DEFINE(int, fflush, Stream *stream) { return fflush(stream ? stream->host : nullptr); }
DEFINE(int, feof, Stream *stream) { return feof(stream->host); }
DEFINE(int, ferror, Stream *stream) { return ferror(stream->host); }
DEFINE(int, fileno, Stream *stream) { return fileno(stream->host); }
DEFINE(void, clearerr, Stream *stream) { clearerr(stream->host); }
DEFINE(void, rewind, Stream *stream) { rewind(stream->host); }
DEFINE(void, flockfile, Stream *stream) { flockfile(stream->host); }
DEFINE(void, funlockfile, Stream *stream) { funlockfile(stream->host); }
DEFINE(int, fgetc, Stream *stream) { return fgetc(stream->host); }
EXPORT(getc, darwin_fgetc);
DEFINE(int, ungetc, int character, Stream *stream) { return ungetc(character, stream->host); }
DEFINE(char *, fgets, char *line, int size, Stream *stream) { return fgets(line, size, stream->host); }
DEFINE(int, fputc, int character, Stream *stream) { return fputc(character, stream->host); }
EXPORT(putc, darwin_fputc);
EXPORT(putc_unlocked, darwin_fputc);
DEFINE(int, fputs, const char *text, Stream *stream) { return fputs(text, stream->host); }
DEFINE(int, fseek, Stream *stream, long offset, int whence) { return fseek(stream->host, offset, whence); }
EXPORT(fseeko, darwin_fseek);
DEFINE(long, ftell, Stream *stream) { return ftell(stream->host); }
EXPORT(ftello, darwin_ftell);
DEFINE(void, setbuf, Stream *stream, char *buffer) { setbuf(stream->host, buffer); }

DEFINE(int, setvbuf, Stream *stream, char *buffer, int mode, size_t size) {
  return setvbuf(stream->host, buffer, mode, size);
}

DEFINE(size_t, fread, void *items, size_t size, size_t count, Stream *stream) {
  return fread(items, size, count, stream->host);
}

DEFINE(size_t, fwrite, const void *items, size_t size, size_t count, Stream *stream) {
  return fwrite(items, size, count, stream->host);
}

// Defines a variadic function and its `v` form from one call, which finds the variable arguments in `list`.
#define FORMATTED(name, list_name, call, ...)                                                                          \
  DEFINE(int, list_name, __VA_ARGS__, DarwinList darwin_list) FORMAT(CONVERT_ARGUMENTS(list, darwin_list), call)       \
  DEFINE(int, name, __VA_ARGS__, ...) FORMAT(START_ARGUMENTS(list), call)
#define FORMAT(start, call)                                                                                            \
  {                                                                                                                    \
    va_list list;                                                                                                      \
    start;                                                                                                             \
    format = HOST_FORMAT(format);                                                                                      \
    int result = call;                                                                                                 \
    va_end(list);                                                                                                      \
    return result;                                                                                                     \
  }

FORMATTED(printf, vprintf, vprintf(format, list), const char *format)
FORMATTED(fprintf, vfprintf, vfprintf(stream->host, format, list), Stream *stream, const char *format)
FORMATTED(dprintf, vdprintf, vdprintf(descriptor, format, list), int descriptor, const char *format)
FORMATTED(sprintf, vsprintf, vsprintf(text, format, list), char *text, const char *format)
FORMATTED(snprintf, vsnprintf, vsnprintf(text, size, format, list), char *text, size_t size, const char *format)
FORMATTED(asprintf, vasprintf, vasprintf(text, format, list), char **text, const char *format)
FORMATTED(sscanf, vsscanf, vsscanf(text, format, list), const char *text, const char *format)
FORMATTED(fscanf, vfscanf, vfscanf(stream->host, format, list), Stream *stream, const char *format)
FORMATTED(__sprintf_chk, __vsprintf_chk, vsnprintf(text, room > INT32_MAX ? INT32_MAX : room, format, list), char *text,
          int flags, size_t room, const char *format)
FORMATTED(__snprintf_chk, __vsnprintf_chk, (size > room ? abort() : (void)0, vsnprintf(text, size, format, list)),
          char *text, size_t size, int flags, size_t room, const char *format)
FORMATTED(snprintf_l, vsnprintf_l, vsnprintf(text, size, format, list), char *text, size_t size, void *locale,
          const char *format)
FORMATTED(asprintf_l, vasprintf_l, vasprintf(text, format, list), char **text, void *locale, const char *format)
FORMATTED(sscanf_l, vsscanf_l, vsscanf(text, format, list), const char *text, void *locale, const char *format)
