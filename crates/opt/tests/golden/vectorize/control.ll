; passes: vectorize, combine, dce, simplify-cfg

target triple = "x86_64-unknown-linux-gnu"

@numbers = global [64 x i32] [i32 2, i32 10, i32 18, i32 -3, i32 5, i32 13, i32 -8, i32 0, i32 8, i32 16, i32 -5, i32 3, i32 11, i32 19, i32 -2, i32 6, i32 14, i32 -7, i32 1, i32 9, i32 17, i32 -4, i32 4, i32 12, i32 -9, i32 -1, i32 7, i32 15, i32 -6, i32 2, i32 10, i32 18, i32 -3, i32 5, i32 13, i32 -8, i32 0, i32 8, i32 16, i32 -5, i32 3, i32 11, i32 19, i32 -2, i32 6, i32 14, i32 -7, i32 1, i32 9, i32 17, i32 -4, i32 4, i32 12, i32 -9, i32 -1, i32 7, i32 15, i32 -6, i32 2, i32 10, i32 18, i32 -3, i32 5, i32 13]

; AVX2 has masked stores.
define void @conditional_store(ptr noalias %to, ptr %from, i4 %last) #0 {
entry:
  %n = zext i4 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %x.at = getelementptr i32, ptr %from, i64 %i
  %x = load i32, ptr %x.at
  %on = icmp sgt i32 %x, 0
  br i1 %on, label %then, label %latch
then:
  %y = mul i32 %x, %x
  %to.at = getelementptr i32, ptr %to, i64 %i
  store i32 %y, ptr %to.at
  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

; The array can be read ahead of the exit.
define i64 @search(i4 %key) #0 {
entry:
  %wanted = sext i4 %key to i32
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %x.at = getelementptr i32, ptr @numbers, i64 %i
  %x = load i32, ptr %x.at
  %found = icmp eq i32 %x, %wanted
  br i1 %found, label %done, label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %next, 64
  br i1 %more, label %body, label %done
done:
  %place = phi i64 [ %i, %body ], [ -1, %latch ]
  ret i64 %place
}

; This one may end at the key.
define i64 @search_unknown_array(ptr %array, i4 %key) #0 {
entry:
  %wanted = sext i4 %key to i32
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %x.at = getelementptr i32, ptr %array, i64 %i
  %x = load i32, ptr %x.at
  %found = icmp eq i32 %x, %wanted
  br i1 %found, label %done, label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %next, 64
  br i1 %more, label %body, label %done
done:
  %place = phi i64 [ %i, %body ], [ -1, %latch ]
  ret i64 %place
}

attributes #0 = { "target-cpu"="x86-64-v3" }
