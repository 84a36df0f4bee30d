; passes: tail-recursion, tail-calls, simplify-cfg
declare i8 @other(ptr)

define i8 @gcd(i8 %a, i8 %b) {
entry:
  %is_done = icmp eq i8 %b, 0
  br i1 %is_done, label %done, label %again
again:
  %rest = urem i8 %a, %b
  %inner = call i8 @gcd(i8 %b, i8 %rest)
  br label %done
done:
  %r = phi i8 [ %a, %entry ], [ %inner, %again ]
  ret i8 %r
}

define i8 @product(i8 %n) {
entry:
  switch i8 %n, label %multiply [ i8 0, label %done  i8 2, label %skip ]
skip:
  %same = call i8 @product(i8 1)
  ret i8 %same
multiply:
  %half = lshr i8 %n, 1
  %inner = call i8 @product(i8 %half)
  %all = mul i8 %n, %inner
  br label %done
done:
  %r = phi i8 [ 3, %entry ], [ %all, %multiply ]
  ret i8 %r
}

define i8 @last_call(ptr %p) {
  %r = call i8 @other(ptr %p)
  ret i8 %r
}

; Not marked.
define i8 @lends_its_frame() {
  %p = alloca i8
  store i8 0, ptr %p
  %r = call i8 @other(ptr %p)
  ret i8 %r
}
