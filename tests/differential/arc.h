// What the random ARC programs use.
#import <objc/NSObject.h>

#if USES_DIRECT
#define DIRECT_METHOD __attribute__((objc_direct))
#define DIRECT_PROPERTY nonatomic, direct
#else
#define DIRECT_METHOD
#define DIRECT_PROPERTY nonatomic
#endif

// The driver numbers these, and counts their trips to the pool.
@interface Counted : NSObject
@end

@class Node;
typedef Node * (^Action)(Node *);

@interface Node : Counted
@property(nonatomic, strong) Node *next;
@property(atomic, strong) Node *guarded;
@property(DIRECT_PROPERTY, strong) Node *direct;
@property(nonatomic, weak) Node *peer;
@property(nonatomic, copy) Action action;
+ (instancetype)node;
@end

typedef struct {
  unsigned long seed;
  void (*run)(Node *);
} Subject;
extern const Subject subjects[];

// From the driver, which is native. `note` adds an object's number to the output, and `touch` only needs it to be alive.
void note(Counted *object);
void touch(Counted *object);
int flip(void);
Node *foreign(Node *node);

// For the driver.
void play(const Subject *subject);
void survey(void);
void forget(void);

#if __has_feature(objc_arc)
#define PINNED __attribute__((objc_precise_lifetime))
// ARC keeps neither an argument nor a receiver alive if the callee clears the place that it was read from.
#define HELD(place) ({ Node *held_ = place; held_; })

typedef struct {
  Node *first, *second;
} Pair;

extern Node *strong[3];
extern __weak Node *weak[2];
extern Action kept;

Node *make(void);
Node *same(Node *node);
Pair swapped(Pair pair);
#endif
