; passes: unswitch, dce

@numbers = global [16 x i32] [i32 2, i32 10, i32 18, i32 -3, i32 5, i32 13, i32 -8, i32 0, i32 8, i32 16, i32 -5, i32 3, i32 11, i32 19, i32 -2, i32 6]

; One loop walks through the array, and the other stays at its start.
define void @broadcast(ptr %to, i1 %moves, i4 %last) {
entry:
  %n = zext i4 %last to i64
  %factor = zext i1 %moves to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %index = mul i64 %i, %factor
  %x.at = getelementptr i32, ptr @numbers, i64 %index
  %x = load i32, ptr %x.at
  %to.at = getelementptr i32, ptr %to, i64 %i
  store i32 %x, ptr %to.at
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret void
}
