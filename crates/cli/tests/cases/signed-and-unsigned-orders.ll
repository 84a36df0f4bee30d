; -1 is at most 0 with a sign, and at least 0 without one. That doesn't make the two equal.
@left = global i32 -1
@right = global i32 0
@seen = global i32 0

define i32 @are_equal(i32 %a, i32 %b) noinline {
entry:
  %is_at_most = icmp sle i32 %a, %b
  br i1 %is_at_most, label %second, label %other
second:
  store volatile i32 1, ptr @seen
  %is_at_least = icmp uge i32 %a, %b
  br i1 %is_at_least, label %both, label %other
both:
  store volatile i32 2, ptr @seen
  %is_equal = icmp eq i32 %a, %b
  %result = zext i1 %is_equal to i32
  ret i32 %result
other:
  ret i32 2
}

define i32 @main() {
  %a = load volatile i32, ptr @left
  %b = load volatile i32, ptr @right
  %status = call i32 @are_equal(i32 %a, i32 %b)
  ret i32 %status
}
