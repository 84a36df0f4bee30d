; passes: vectorize, dce

define void @checked_for_overlap(ptr %to, ptr %from, i5 %small) {
entry:
  %n = zext i5 %small to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %source = getelementptr i32, ptr %from, i64 %i
  %target = getelementptr i32, ptr %to, i64 %i
  %value = load i32, ptr %source
  store i32 %value, ptr %target
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

define void @needs_the_last_iteration(ptr %from, i5 %small) {
entry:
  %n = zext i5 %small to i64
  %to = getelementptr i32, ptr %from, i64 1
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %source = getelementptr i32, ptr %from, i64 %i
  %target = getelementptr i32, ptr %to, i64 %i
  %value = load i32, ptr %source
  store i32 %value, ptr %target
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

; A lane may overflow where the whole sum does not.
define i32 @integer_sum(ptr %from, i5 %small) {
entry:
  %n = zext i5 %small to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %partial = phi i32 [ 0, %entry ], [ %sum, %body ]
  %source = getelementptr i32, ptr %from, i64 %i
  %value = load i32, ptr %source
  %sum = add nsw i32 %partial, %value
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %body, label %done
done:
  ret i32 %sum
}

; Another order would round differently.
define float @float_sum(ptr %from, i5 %small) {
entry:
  %n = zext i5 %small to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %partial = phi float [ 0.0, %entry ], [ %sum, %body ]
  %source = getelementptr float, ptr %from, i64 %i
  %value = load float, ptr %source
  %sum = fadd float %partial, %value
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %body, label %done
done:
  ret float %sum
}
