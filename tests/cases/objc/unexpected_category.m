// A category whose method list has another form stays unmerged, and still overrides the categories before it.
//# only: thinweld
//# stdout: 3
//# no-symbol: __OBJC_$_CATEGORY_Shape_$_First
#import <Foundation/Foundation.h>
#pragma clang diagnostic ignored "-Wobjc-protocol-method-implementation"
@interface Shape : NSObject
@end
@implementation Shape
- (int)sides { return 1; }
@end
int main(void) { printf("%d\n", [[Shape new] sides]); }
//--- first.m
#import <Foundation/Foundation.h>
@interface Shape : NSObject
@end
@implementation Shape (First)
- (int)sides { return 2; }
@end
int three(void) { return 3; }
//--- wide.s
  .cstring
name: .asciz "sides"
  .section __DATA,__objc_const
  .p2align 3
methods: .long 32, 1
  .quad name, name, _three, 0
category: .quad name, _OBJC_CLASS_$_Shape, methods, 0, 0, 0, 0, 64
  .section __DATA,__objc_catlist,regular,no_dead_strip
  .p2align 3
  .quad category
  .section __DATA,__objc_imageinfo,regular,no_dead_strip
  .long 0, 64
  .subsections_via_symbols
