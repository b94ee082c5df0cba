// Calls of selector stubs and class stubs work, and each selector has one reference. Only a stub names the class.
//# archive: libcounter.a counter.o
//# link: libcounter.a -dead_strip
//# stdout: 42 7 1
//# symbol: _objc_msgSend$add:to:
//# no-symbol: _objc_msgSend$unused
//# inspect: llvm-objdump --section-headers
//# contains: __objc_stubs
//# link[thinweld]: libcounter.a -objc_stubs_small
//# stdout[thinweld]: 42 7 1
//# only: thinweld
#import <Foundation/Foundation.h>
#include <mach-o/getsect.h>
extern const struct mach_header_64 _mh_execute_header;
void *make(void *, void *) __asm__("_objc_msgSendClass$new$_OBJC_CLASS_$_Counter");
void *empty(void *, void *) __asm__("_objc_msgSendClass$string$_OBJC_CLASS_$_NSString");
int add(void *, void *, int, int) __asm__("_objc_msgSend$add:to:");
long length(void *, void *) __asm__("_objc_msgSend$length");
void unused(void *) __asm__("_objc_msgSend$unused");
void never_called(void) { unused(0); }
int main(void) {
  unsigned long size, count = 0;
  SEL *references = (SEL *)getsectiondata(&_mh_execute_header, "__DATA", "__objc_selrefs", &size);
  for (size_t index = 0; index < size / sizeof(SEL); index++) count += references[index] == @selector(add:to:);
  printf("%d %ld %lu\n", add(make(0, 0), 0, 40, 2), length(empty(0, 0), 0) + 7, count);
}
//--- counter.m
#import <Foundation/Foundation.h>
@interface Counter : NSObject
@end
@implementation Counter
- (int)add:(int)left to:(int)right { return left + right; }
@end
