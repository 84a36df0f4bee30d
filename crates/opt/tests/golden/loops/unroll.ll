; passes: unroll, simplify-cfg, dce

define void @three_times(ptr %to) {
entry:
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %target = getelementptr i32, ptr %to, i64 %i
  store i32 1, ptr %target
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, 3
  br i1 %more, label %body, label %done
done:
  ret void
}

define void @too_often(ptr %to) {
entry:
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %target = getelementptr i32, ptr %to, i64 %i
  store i32 1, ptr %target
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, 60
  br i1 %more, label %body, label %done
done:
  ret void
}
