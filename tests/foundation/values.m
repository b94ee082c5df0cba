// Numbers, arrays and exceptions.
#import <Foundation/Foundation.h>

@implementation NSNumber
+ (NSNumber *)numberWithInt:(int)value {
  NSNumber *number = [self new];
  number->_intValue = value;
  return number;
}

- (NSString *)description { return [NSString stringWithFormat:@"%d", _intValue]; }
@end

@interface NSArray () {
@protected
  __strong id *items;
  unsigned long size;
}
@end

@implementation NSArray
+ (instancetype)array { return [self new]; }

+ (instancetype)arrayWithObjects:(const id[])objects count:(NSUInteger)count {
  NSArray *array = [self new];
  for (NSUInteger index = 0; index < count; index++) [array push:objects[index]];
  return array;
}

- (void)push:(id)object {
  items = (__strong id *)realloc((void *)items, (size + 1) * sizeof(id));
  memset((void *)(items + size), 0, sizeof(id));
  items[size++] = object;
}

- (void)dealloc {
  while (size > 0) items[--size] = nil;
  free((void *)items);
}

- (NSUInteger)count { return size; }

- (id)objectAtIndexedSubscript:(NSUInteger)index {
  if (index >= size) [[NSException exceptionWithName:@"NSRangeException" reason:@"out of bounds" userInfo:nil] raise];
  return items[index];
}

- (NSUInteger)countByEnumeratingWithState:(NSFastEnumerationState *)state
                                  objects:(id __unsafe_unretained[])buffer
                                    count:(NSUInteger)capacity {
  state->itemsPtr = (__unsafe_unretained id *)(void *)items;
  state->mutationsPtr = &size;
  return state->state++ ? 0 : size;
}
@end

@implementation NSMutableArray
- (void)addObject:(id)object { [self push:object]; }
- (void)removeLastObject { items[--size] = nil; }
@end

@implementation NSException
+ (instancetype)exceptionWithName:(NSString *)name reason:(NSString *)reason userInfo:(id)information {
  NSException *exception = [self new];
  exception->_name = name;
  exception->_reason = reason;
  return exception;
}

- (void)raise { @throw self; }
- (NSString *)description { return _reason; }
@end
