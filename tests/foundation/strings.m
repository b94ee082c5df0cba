// Strings and formatting.
#import <Foundation/Foundation.h>
#import <objc/runtime.h>

// Laid out like the compiler's constant strings.
@interface NSString () {
@protected
  int flags;
  char *bytes;
  NSUInteger size;
}
@end

@implementation NSString
+ (instancetype)string { return [self new]; }
+ (instancetype)stringWithUTF8String:(const char *)text { return [[self alloc] initWithUTF8String:text]; }

+ (instancetype)stringWithFormat:(NSString *)format, ... {
  va_list arguments;
  va_start(arguments, format);
  NSString *string = [[self alloc] initWithFormat:format arguments:arguments];
  va_end(arguments);
  return string;
}

- (void)addBytes:(const char *)text count:(NSUInteger)count {
  char *joined = calloc(size + count + 1, 1);
  memcpy(joined, bytes, size);
  memcpy(joined + size, text, count);
  free(bytes);
  bytes = joined;
  size += count;
}

- (instancetype)initWithUTF8String:(const char *)text {
  [self addBytes:text count:strlen(text)];
  return self;
}

- (instancetype)initWithFormat:(NSString *)format arguments:(va_list)arguments {
  for (const char *rest = format.UTF8String; *rest;) {
    size_t length = *rest == '%' ? strcspn(rest + 1, "@%cdiuxXpsefg") + 2 : strcspn(rest, "%");
    char *piece = strndup(rest, length), *text, conversion = rest[length - 1];
    if (*rest != '%') text = strdup(piece);
    else if (conversion == '%') text = strdup("%");
    else if (conversion == '@') text = strdup([va_arg(arguments, id) description].UTF8String ?: "(null)");
    else if (strchr("efg", conversion)) asprintf(&text, piece, va_arg(arguments, double));
    else asprintf(&text, piece, va_arg(arguments, long));
    [self addBytes:text count:strlen(text)];
    free(piece);
    free(text);
    rest += length;
  }
  return self;
}

- (void)dealloc { free(bytes); }
- (id)copyWithZone:(NSZone *)zone { return [[NSString alloc] initWithUTF8String:self.UTF8String]; }
- (id)mutableCopyWithZone:(NSZone *)zone { return [[NSMutableString alloc] initWithUTF8String:self.UTF8String]; }
- (NSUInteger)length { return size; }
- (const char *)UTF8String { return bytes ?: ""; }
- (NSString *)description { return self; }
- (BOOL)isEqualToString:(NSString *)other { return other && !strcmp(self.UTF8String, other.UTF8String); }
- (BOOL)isEqual:(id)other { return [other isKindOfClass:NSString.class] && [self isEqualToString:other]; }

- (NSString *)substringWithRange:(NSRange)range {
  NSString *part = [NSString new];
  [part addBytes:bytes + range.location count:range.length];
  return part;
}

- (NSString *)stringByAppendingString:(NSString *)other {
  NSString *joined = [self copy];
  [joined addBytes:other.UTF8String count:other.length];
  return joined;
}

- (void)enumerateSubstringsInRange:(NSRange)range
                           options:(NSStringEnumerationOptions)options
                        usingBlock:(void (^)(NSString *, NSRange, NSRange, BOOL *))block {
  BOOL stop = NO;
  for (NSUInteger step = 0; step < range.length && !stop; step++) {
    NSUInteger index = options & NSStringEnumerationReverse ? range.length - 1 - step : step;
    NSRange character = NSMakeRange(range.location + index, 1);
    block([self substringWithRange:character], character, character, &stop);
  }
}
@end

@implementation NSMutableString
+ (instancetype)stringWithCapacity:(NSUInteger)capacity { return [self new]; }
- (void)appendString:(NSString *)other { [self addBytes:other.UTF8String count:other.length]; }
@end

// The class of string literals.
@interface NSConstantString : NSString
@end

@implementation NSConstantString
- (id)copyWithZone:(NSZone *)zone { return self; }

// Literals are not counted. ARC forbids overriding these methods in the usual way.
static void *leave_alone(void *self) { return self; }

+ (void)load {
  class_addMethod(self, sel_registerName("retain"), (IMP)leave_alone, "@@:");
  class_addMethod(self, sel_registerName("release"), (IMP)leave_alone, "v@:");
  class_addMethod(self, sel_registerName("autorelease"), (IMP)leave_alone, "@@:");
}
@end

@interface NSObject (Description)
@end

@implementation NSObject (Description)
#pragma clang diagnostic ignored "-Wobjc-protocol-method-implementation"
- (NSString *)description { return [NSString stringWithFormat:@"<%s>", class_getName(self.class)]; }
@end

void NSLog(NSString *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s\n", [[NSString alloc] initWithFormat:format arguments:arguments].UTF8String);
  va_end(arguments);
}
