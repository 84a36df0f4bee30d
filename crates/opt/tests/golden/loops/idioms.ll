; passes: loop-idioms, dce

define void @fill(ptr %to, i5 %small) {
entry:
  %n = zext i5 %small to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %target = getelementptr i32, ptr %to, i64 %i
  store i32 -1, ptr %target
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

define void @bytes_differ(ptr %to, i5 %small) {
entry:
  %n = zext i5 %small to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %target = getelementptr i32, ptr %to, i64 %i
  store i32 1, ptr %target
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

define void @copy(ptr noalias %to, ptr %from, i5 %small) {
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

define void @may_overlap(ptr %to, ptr %from, i5 %small) {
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
