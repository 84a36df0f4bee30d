; passes: forward-stores

@numbers = global [20 x i32] [i32 2, i32 10, i32 18, i32 -3, i32 5, i32 13, i32 -8, i32 0, i32 8, i32 16, i32 -5, i32 3, i32 11, i32 19, i32 -2, i32 6, i32 14, i32 -7, i32 1, i32 9]

; Two phis carry the value.
define void @two_behind(i4 %last) {
entry:
  %n = zext i4 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %x.at = getelementptr i32, ptr @numbers, i64 %i
  %x = load i32, ptr %x.at
  %y = mul i32 %x, 3
  %ahead = add i64 %i, 2
  %to.at = getelementptr i32, ptr @numbers, i64 %ahead
  store i32 %y, ptr %to.at
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

; Another store may come between.
define void @disturbed(ptr %other, i4 %last) {
entry:
  %n = zext i4 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %x.at = getelementptr i32, ptr @numbers, i64 %i
  %x = load i32, ptr %x.at
  %ahead = add i64 %i, 1
  %to.at = getelementptr i32, ptr @numbers, i64 %ahead
  store i32 %x, ptr %to.at
  store i32 0, ptr %other
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret void
}
