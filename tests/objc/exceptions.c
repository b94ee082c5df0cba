// Objective-C exceptions are C++ exceptions whose type information has a class and a virtual table of ours.
#include "internal.h"

#include <unwind.h>

typedef struct {
  const void *const *virtual_table;
  const char *name;
  Class *class;
} TypeInformation;

typedef struct {
  Object *object;
  TypeInformation type;
} Exception;

void *__cxa_allocate_exception(size_t size);
[[noreturn]] void __cxa_throw(void *exception, void *type, void (*destroy)(Exception *));
[[noreturn]] void __cxa_rethrow(void);
void *__cxa_begin_catch(void *exception);
void __cxa_end_catch(void);
_Unwind_Reason_Code __gxx_personality_v0(int, _Unwind_Action, uint64_t, void *, void *);
extern const char type_info_type[] __asm__("__ZTISt9type_info");

static bool can_catch(const TypeInformation *handler, const TypeInformation *thrown, void **caught);

// Laid out like the table of libc++abi's own type information: two destructors, two spare entries and `can_catch`.
PUBLIC const void *const objc_ehtype_vtable[] = {[1] = type_info_type, [6] = can_catch};
PUBLIC const TypeInformation OBJC_EHTYPE_id = {objc_ehtype_vtable + 2, "id"};

static bool can_catch(const TypeInformation *handler, const TypeInformation *thrown, void **caught) {
  if (thrown->virtual_table != OBJC_EHTYPE_id.virtual_table) return false;
  if (handler != &OBJC_EHTYPE_id && !(handler->class && inherits(thrown->class, handler->class))) return false;
  *caught = ((Exception *)*caught)->object;
  return true;
}

static void destroy(Exception *exception) { objc_release(exception->object); }

PUBLIC void objc_exception_throw(Object *object) {
  Exception *exception = __cxa_allocate_exception(sizeof *exception);
  Class *class = object_getClass(object);
  *exception = (Exception){objc_retain(object), {OBJC_EHTYPE_id.virtual_table, class->data->name, class}};
  __cxa_throw(exception, &exception->type, destroy);
}

PUBLIC void objc_exception_rethrow(void) { __cxa_rethrow(); }
PUBLIC void *objc_begin_catch(void *exception) { return __cxa_begin_catch(exception); }
PUBLIC void objc_end_catch(void) { __cxa_end_catch(); }
PUBLIC void objc_terminate(void) { fatal("terminating"); }

void *__cxa_current_primary_exception(void);
TypeInformation *__cxa_current_exception_type(void);
void *set_terminate(void (*handler)(void)) __asm__("__ZSt13set_terminatePFvvE");
static void (*uncaught_handler)(Object *);

static void report_uncaught(void) {
  TypeInformation *type = __cxa_current_exception_type();
  if (type && type->virtual_table == OBJC_EHTYPE_id.virtual_table)
    uncaught_handler(((Exception *)__cxa_current_primary_exception())->object);
  objc_terminate();
}

PUBLIC void *objc_setUncaughtExceptionHandler(void (*handler)(Object *)) {
  void *previous = uncaught_handler;
  uncaught_handler = handler;
  set_terminate(report_uncaught);
  return previous;
}

PUBLIC _Unwind_Reason_Code __objc_personality_v0(int version, _Unwind_Action actions, uint64_t kind, void *exception,
                                                 void *context) {
  return __gxx_personality_v0(version, actions, kind, exception, context);
}
