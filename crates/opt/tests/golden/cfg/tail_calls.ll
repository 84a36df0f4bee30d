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
