// Merged categories override in link order, keep protocols and +load, and work with either form of method list.
//# link: -dead_strip
//# stdout: loaded
//# stdout: 2 1 5 1 | 4 | 8 6
//# no-symbol[thinweld]: __OBJC_$_CATEGORY_Shape_$_First
//# no-symbol[thinweld]: __OBJC_$_CATEGORY_NSObject_$_Late
//# inspect[thinweld]: llvm-objdump --section-headers
//# contains[thinweld]: __objc_methlist
//# contains[thinweld]: __objc_catlist 00000018
//# link: -no_objc_relative_method_lists
//# stdout: loaded
//# stdout: 2 1 5 1 | 4 | 8 6
//# no-symbol[thinweld]: __OBJC_$_CATEGORY_Shape_$_First
//# inspect: llvm-objdump --section-headers
//# lacks: __objc_methlist
//# link: -no_objc_category_merging
//# stdout: loaded
//# stdout: 2 1 5 1 | 4 | 8 6
//# symbol: __OBJC_$_CATEGORY_Shape_$_First
#import "classes.h"
int main(void) {
  Shape *shape = [Shape new];
  printf("%d %d %d %d | %d | %d %d\n", shape.sides, shape.corners, Shape.kinds,
         [Shape conformsToProtocol:@protocol(Round)] && [Shape conformsToProtocol:@protocol(Flat)], [[Loader new] sides],
         [shape extra], [NSObject early]);
}
//--- classes.h
#import <Foundation/Foundation.h>
#pragma clang diagnostic ignored "-Wobjc-protocol-method-implementation"
@protocol Round
@end
@protocol Flat
@end
@interface Shape : NSObject <Flat>
@property(readonly) int sides;
@end
@interface Shape (First) <Round>
@property(readonly) int corners;
@property(class, readonly) int kinds;
@end
@interface Loader : NSObject
- (int)sides;
@end
@interface NSObject (Early)
- (int)extra;
+ (int)early;
@end
//--- classes.m
#import "classes.h"
@implementation Shape
- (int)sides { return 0; }
@end
@implementation Loader
- (int)sides { return 0; }
@end
//--- first.m
#import "classes.h"
@implementation Shape (First)
- (int)sides { return 1; }
- (int)corners { return 1; }
+ (int)kinds { return 5; }
@end
@implementation Loader (First)
+ (void)load { puts("loaded"); }
- (int)sides { return 3; }
@end
@implementation NSObject (Early)
- (int)extra { return 7; }
+ (int)early { return 6; }
@end
//--- second.m
#import "classes.h"
@implementation Shape (Second)
- (int)sides { return 2; }
@end
@implementation Loader (Second)
- (int)sides { return 4; }
@end
@implementation NSObject (Late)
- (int)extra { return 8; }
@end
