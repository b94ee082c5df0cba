// Throwing and catching objects.
#pragma once

#include <objc/objc.h>

typedef void (*objc_uncaught_exception_handler)(id exception);

OBJC_EXPORT void objc_exception_throw(id exception) __attribute__((noreturn));
OBJC_EXPORT objc_uncaught_exception_handler objc_setUncaughtExceptionHandler(objc_uncaught_exception_handler handler);
