; passes: vectorize, runtime-unroll, combine, dce, simplify-cfg

target triple = "x86_64-unknown-linux-gnu"

@numbers = global [16 x i32] [i32 2, i32 10, i32 18, i32 -3, i32 5, i32 13, i32 -8, i32 0, i32 8, i32 16, i32 -5, i32 3, i32 11, i32 19, i32 -2, i32 6]

; Neither vectors nor unrolling.
define void @disabled(ptr %to, ptr %from, i4 %last) #0 {
entry:
  %n = zext i4 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %x.at = getelementptr i32, ptr %from, i64 %i
  %x = load i32, ptr %x.at
  %y = add i32 %x, 1
  %to.at = getelementptr i32, ptr %to, i64 %i
  store i32 %y, ptr %to.at
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done, !llvm.loop !0
done:
  ret void
}

; Two lanes, as asked, and no check for overlap.
define void @parallel(ptr %to, i4 %last) #0 {
entry:
  %n = zext i4 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %x.at = getelementptr i32, ptr @numbers, i64 %i
  %x = load i32, ptr %x.at, !llvm.access.group !9
  %y = add i32 %x, 1
  %to.at = getelementptr i32, ptr %to, i64 %i
  store i32 %y, ptr %to.at, !llvm.access.group !9
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done, !llvm.loop !1
done:
  ret void
}

; An access outside the group voids the promise.
define void @partly_parallel(ptr %to, i4 %last) #0 {
entry:
  %n = zext i4 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %x.at = getelementptr i32, ptr @numbers, i64 %i
  %x = load i32, ptr %x.at
  %to.at = getelementptr i32, ptr %to, i64 %i
  store i32 %x, ptr %to.at, !llvm.access.group !9
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done, !llvm.loop !10
done:
  ret void
}

; Any count will do.
define void @unrolled_thrice(ptr %to, ptr %from, i4 %last) #0 {
entry:
  %n = zext i4 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %x.at = getelementptr i32, ptr %from, i64 %i
  %x = load i32, ptr %x.at
  %y = add i32 %x, 1
  %to.at = getelementptr i32, ptr %to, i64 %i
  store i32 %y, ptr %to.at
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done, !llvm.loop !2
done:
  ret void
}

attributes #0 = { "target-cpu"="x86-64" }

!0 = distinct !{!0, !3, !4}
!1 = distinct !{!1, !5, !6, !8}
!2 = distinct !{!2, !3, !7}
!3 = !{!"llvm.loop.vectorize.width", i32 1}
!4 = !{!"llvm.loop.unroll.disable"}
!5 = !{!"llvm.loop.vectorize.width", i32 2}
!6 = !{!"llvm.loop.interleave.count", i32 1}
!7 = !{!"llvm.loop.unroll.count", i32 3}
!8 = !{!"llvm.loop.parallel_accesses", !9}
!9 = distinct !{}
!10 = distinct !{!10, !5, !6, !8}
