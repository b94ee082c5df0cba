// Classes, categories, protocols, +load and instance variables that move at launch survive LTO and stripping.
//# link: -dead_strip
//# stdout: load class, load category, initialize, main
//# arc: alive=0
#include "base.h"
#import <objc/runtime.h>

@interface Derived : Base <Scalable> {
@public
  int own;
}
@end

@implementation Derived
+ (void)load { printf("load class, "); }
+ (void)initialize { printf("initialize, "); }
- (Box)boxScaledBy:(double)factor { return (Box){[super total] * factor, own, 3, 4}; }
@end

@implementation Base (Extra)
+ (void)load { printf("load category, "); }
- (SEL)favourite { return @selector(total); }
@end

int main(void) {
  Derived *object = [Derived new], *nothing = OPAQUE(0) ? object : nil;
  puts("main");
  object->own = 2;
  [object fill];
  Box box = [object boxScaledBy:0.5];
  CHECK(box.x == 5 && box.y == 2 && box.height == 4 && [nothing boxScaledBy:1].x == 0 && [nothing total] == 0);
  CHECK([object conformsToProtocol:@protocol(Scalable)] && [object favourite] == sel_registerName("total"));
  CHECK([object isKindOfClass:objc_getClass("Base")] && objc_getClass("NeverNamed"));
}
//--- base.m
#include "base.h"

@implementation Base {
  long hidden[4];
}
- (void)fill {
  for (int index = 0; index < 4; index++) hidden[index] = index + 1;
}
- (long)total { return hidden[0] + hidden[1] + hidden[2] + hidden[3]; }
@end

@interface NeverNamed : NSObject
@end

@implementation NeverNamed
@end
//--- base.h
#import <Foundation/Foundation.h>
#include "check.h"

typedef struct { double x, y, width, height; } Box;

@protocol Scalable
- (Box)boxScaledBy:(double)factor;
@end

@interface Base : NSObject
- (void)fill;
- (long)total;
@end
