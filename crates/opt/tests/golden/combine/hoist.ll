; passes: hoist-constants
define i64 @near_constants(i64 %x, i1 %c) {
  br i1 %c, label %left, label %right
left:
  %a = xor i64 %x, 81985529216486895
  br label %join
right:
  %b = and i64 %x, 81985529216486903
  br label %join
join:
  %p = phi i64 [ %a, %left ], [ %b, %right ]
  %r = or i64 %p, 81985529216486911
  ret i64 %r
}

define i64 @one_use_in_a_loop(i64 %x) {
  br label %loop
loop:
  %i = phi i8 [ 0, %0 ], [ %next, %loop ]
  %hash = phi i64 [ %x, %0 ], [ %mixed, %loop ]
  %mixed = mul i64 %hash, 1099511628211
  %next = add i8 %i, 1
  %again = icmp ult i8 %next, 9
  br i1 %again, label %loop, label %done
done:
  ret i64 %mixed
}

define i64 @cold_paths_keep_their_own(i64 %x) {
  switch i64 %x, label %hot [ i64 1, label %one
                              i64 2, label %two ], !prof !0
one:
  ret i64 81985529216486895
two:
  ret i64 81985529216486896
hot:
  ret i64 0
}

define i64 @divisors_stay(i64 %x) {
  %a = udiv i64 %x, 1099511627776
  %b = urem i64 %x, 1099511627776
  %r = add i64 %a, %b
  ret i64 %r
}

!0 = !{!"branch_weights", i32 1000, i32 1, i32 1}
