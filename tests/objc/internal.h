// A small Objective-C runtime that reads the same metadata as Apple's, and counts what ARC does.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PUBLIC __attribute__((visibility("default")))

typedef struct Class Class;
typedef const char *Selector;
typedef void *Implementation;

typedef struct {
  Class *class;
} Object;

// The start of every list of methods or instance variables.
typedef struct {
  uint32_t entry_size, count;
} List;

typedef struct Protocol Protocol;

typedef struct {
  uintptr_t count;
  Protocol *protocols[];
} ProtocolList;

struct Protocol {
  Class *class;
  const char *name;
  ProtocolList *protocols;
};

// What the compiler says about a class.
typedef struct {
  uint32_t flags, instance_start, instance_size, reserved;
  const void *variable_layout;
  const char *name;
  List *methods;
  ProtocolList *protocols;
  List *variables;
} ClassData;

typedef struct {
  Selector name;
  const char *types;
  Implementation implementation;
} Method;

// A class's own methods and protocols, or a category's. The most recently attached comes first.
typedef struct Extension {
  struct Extension *next;
  Method *methods;
  size_t method_count;
  ProtocolList *protocols;
} Extension;

// What the runtime has worked out about a class.
typedef struct {
  Extension *extensions;
  size_t instance_size;
  // For a metaclass, its only instance.
  Class *instance;
  bool is_loaded, is_initialized;
} ClassState;

struct Class {
  Class *metaclass, *superclass;
  const void *cache;
  // Null in the file, where it once held a table of methods.
  ClassState *state;
  const ClassData *data;
};

[[noreturn, gnu::format(printf, 1, 2)]] void fatal(const char *format, ...);

// Sends a message that has no arguments, or one that is a pointer.
#define SEND(receiver, selector, ...)                                                                                  \
  ((void *(*)(void *, Selector __VA_OPT__(, void *)))objc_msgSend)(receiver, sel_registerName(selector) __VA_OPT__(, ) \
                                                                       __VA_ARGS__)

// classes.c
PUBLIC Selector sel_registerName(const char *name);
PUBLIC Class *object_getClass(Object *object);
ClassState *realize(Class *class);
Implementation find_own_method(Class *class, Selector selector);
Method *own_method(Class *class, Selector selector);
void extend(ClassState *state, List *methods, ProtocolList *adopted);
void register_class(Class *class);
size_t list_classes(Class **buffer, size_t capacity);
extern Implementation forward_handlers[2];
bool inherits(const Class *class, const Class *ancestor);

// reflection.c
PUBLIC void objc_removeAssociatedObjects(Object *object);

// references.c
PUBLIC Object *objc_retain(Object *object);
PUBLIC void objc_release(Object *object);
PUBLIC Object *objc_autorelease(Object *object);
PUBLIC Object *objc_retainAutoreleasedReturnValue(Object *object);
PUBLIC Object *objc_unsafeClaimAutoreleasedReturnValue(Object *object);
void take_back_from_pool(Object *object, const void *return_address);

// The folder of the architecture
void objc_msgSend(void);
bool accepts_hand_off(const uint8_t *return_address);
