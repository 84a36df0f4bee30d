; passes: simplify-cfg
; The arms share their product, and what is left becomes a select before any jump is threaded.
define i8 @shared_arithmetic(i8 %x, i8 %y) {
  %negative = icmp slt i8 %x, 0
  br i1 %negative, label %minus, label %plus
minus:
  %difference = sub i8 %y, %x
  %a = mul i8 %difference, %y
  br label %join
plus:
  %sum = add i8 %y, %x
  %b = mul i8 %sum, %y
  br label %join
join:
  %product = phi i8 [%a, %minus], [%b, %plus]
  ret i8 %product
}

define i8 @a_tag_keeps_its_branch(i8 %x) {
entry:
  %negative = icmp slt i8 %x, 0
  br i1 %negative, label %minus, label %join
minus:
  %negated = sub i8 0, %x
  br label %join
join:
  %tag = phi i8 [%negated, %minus], [0, %entry]
  ret i8 %tag
}

define i8 @switch_on_ordering(i8 %x, i8 %y) {
entry:
  %order = call i8 @llvm.ucmp.i8.i8(i8 %x, i8 %y)
  switch i8 %order, label %join [i8 -1, label %less  i8 0, label %equal]
less:
  ret i8 %y
equal:
  br label %join
join:
  %r = phi i8 [%x, %entry], [7, %equal]
  ret i8 %r
}

define i8 @switch_on_select(i1 %c, i8 %x) {
  %tag = select i1 %c, i8 2, i8 9
  switch i8 %tag, label %other [i8 1, label %one  i8 2, label %two]
one:
  ret i8 1
two:
  ret i8 %x
other:
  ret i8 0
}

; A profile saw the branch go both ways, so the address is selected, and loaded from once.
define i32 @a_balanced_branch_between_loads(i1 %c, ptr %p, ptr %q) !prof !0 {
  br i1 %c, label %left, label %right, !prof !1
left:
  %a = load i32, ptr %p
  br label %join
right:
  %b = load i32, ptr %q
  br label %join
join:
  %loaded = phi i32 [%a, %left], [%b, %right]
  ret i32 %loaded
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 600, i32 400}
