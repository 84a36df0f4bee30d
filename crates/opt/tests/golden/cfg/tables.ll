; passes: switch-tables
@a = global i8 1
@b = global i8 2

; One linear column, one that fits a word, one of wide numbers and one of addresses; 2 is a hole.
define { i32, i8, i64, ptr } @columns(i8 %x) {
entry:
  switch i8 %x, label %join [ i8 -1, label %p i8 0, label %q i8 1, label %r i8 3, label %s ]
p:
  br label %join
q:
  br label %join
r:
  br label %join
s:
  br label %join
join:
  %linear = phi i32 [ 10, %p ], [ 13, %q ], [ 16, %r ], [ 19, %entry ], [ 22, %s ]
  %word = phi i8 [ 3, %p ], [ -1, %q ], [ 0, %r ], [ 9, %entry ], [ 4, %s ]
  %wide = phi i64 [ 60000, %p ], [ 1, %q ], [ 5, %r ], [ 0, %entry ], [ 0, %s ]
  %address = phi ptr [ @a, %p ], [ @b, %q ], [ @b, %r ], [ null, %entry ], [ @a, %s ]
  %t = insertvalue { i32, i8, i64, ptr } poison, i32 %linear, 0
  %u = insertvalue { i32, i8, i64, ptr } %t, i8 %word, 1
  %v = insertvalue { i32, i8, i64, ptr } %u, i64 %wide, 2
  %w = insertvalue { i32, i8, i64, ptr } %v, ptr %address, 3
  ret { i32, i8, i64, ptr } %w
}

; The hole has no constant, so the switch stays.
define i8 @variable_default(i8 %x) {
entry:
  switch i8 %x, label %join [ i8 0, label %p i8 1, label %q i8 3, label %p ]
p:
  br label %join
q:
  br label %join
join:
  %r = phi i8 [ 1, %p ], [ 7, %q ], [ %x, %entry ]
  ret i8 %r
}
