; Twice a number is even, so the switch never takes its default edge, and nothing needs the step `%next` that only this
; edge passes on. Selection passes over that node, and must not count `%far` from it afterwards.
define i64 @f(i64 %x) noinline {
entry:
  %far = add i64 128, %x
  %next = add i64 %x, 1
  %again = add i64 %x, 1
  %twice = add i64 %again, %again
  %key = and i64 %twice, 7
  switch i64 %key, label %shift [
    i64 0, label %zero
    i64 1, label %done
    i64 2, label %done
    i64 3, label %zero
    i64 4, label %done
    i64 5, label %done
    i64 6, label %zero
  ]
shift:
  %passed = phi i64 [ %next, %entry ], [ 0, %zero ]
  %shifted = call i64 @llvm.fshl.i64(i64 %passed, i64 0, i64 1)
  br label %done
zero:
  br label %shift
done:
  %result = phi i64 [ %far, %entry ], [ %far, %entry ], [ %far, %entry ], [ %far, %entry ], [ %shifted, %shift ]
  ret i64 %result
}

define i32 @main() {
  %zero = call i64 @f(i64 3)
  %far = call i64 @f(i64 4)
  %first = icmp ne i64 %zero, 0
  %second = icmp ne i64 %far, 132
  %later = select i1 %second, i32 2, i32 0
  %status = select i1 %first, i32 1, i32 %later
  ret i32 %status
}
