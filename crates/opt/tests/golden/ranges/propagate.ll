; passes: sccp, simplify-cfg
define i8 @along_a_branch(i8 %x) {
  %small = icmp ult i8 %x, 10
  br i1 %small, label %a, label %b
a:
  %q = sdiv i8 %x, 3
  %known = icmp slt i8 %q, 4
  %unknown = icmp slt i8 %q, 3
  %both = and i1 %known, %unknown
  %r = sext i1 %both to i8
  ret i8 %r
b:
  ret i8 %x
}

define i1 @relation(i8 %x, i8 %y) {
  %less = icmp slt i8 %x, %y
  br i1 %less, label %a, label %b
a:
  %known = icmp ne i8 %y, %x
  ret i1 %known
b:
  %unknown = icmp uge i8 %x, %y
  ret i1 %unknown
}

define i8 @impossible_case(i8 %x) {
  %low = and i8 %x, 1
  switch i8 %low, label %c [ i8 0, label %a i8 1, label %b i8 2, label %c ]
a:
  ret i8 5
b:
  ret i8 6
c:
  ret i8 7
}

define i64 @rising_counter(i8 %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %j, %loop ]
  %j = add nsw i8 %i, 1
  %more = icmp slt i8 %j, %n
  br i1 %more, label %loop, label %done
done:
  %r = sext i8 %i to i64
  ret i64 %r
}
