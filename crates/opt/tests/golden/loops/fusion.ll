; passes: fuse-loops

target triple = "x86_64-unknown-linux-gnu"

@a = global [64 x i32] zeroinitializer

; The loops lie on a cycle with two entries. Fusion must not follow it round to the first loop again.
define void @on_a_cycle(i1 %skips, i1 %goes.on) {
entry:
  br i1 %skips, label %guard, label %again
again:
  %once = phi i1 [ %goes.on, %entry ], [ true, %second ]
  br label %first
first:
  %i = phi i64 [ 0, %again ], [ %i.next, %first ]
  %a.i = getelementptr i32, ptr @a, i64 %i
  %x = load i32, ptr %a.i
  %y = add i32 %x, 3
  store i32 %y, ptr %a.i
  %i.next = add i64 %i, 1
  %i.more = icmp ne i64 %i.next, 64
  br i1 %i.more, label %first, label %guard
guard:
  %left = phi i1 [ true, %entry ], [ %once, %first ]
  br i1 %left, label %pre, label %done
pre:
  br label %second
second:
  %j = phi i64 [ 0, %pre ], [ %j.next, %second ]
  %a.j = getelementptr i32, ptr @a, i64 %j
  %v = load i32, ptr %a.j
  %w = mul i32 %v, 5
  store i32 %w, ptr %a.j
  %j.next = add i64 %j, 1
  %j.more = icmp ne i64 %j.next, 64
  br i1 %j.more, label %second, label %again
done:
  ret void
}

define i32 @main() {
  call void @on_a_cycle(i1 false, i1 false)
  %first = load i32, ptr @a
  ret i32 %first
}
