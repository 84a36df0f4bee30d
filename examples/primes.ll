; Counts the primes below ten million. Try `graver run examples/primes.ll`.

@is_composite = internal global [10000000 x i8] zeroinitializer
@report = private constant [30 x i8] c"There are %d primes below %d\0A\00"

declare i32 @printf(ptr, ...)

define internal void @cross_out_multiples(i64 %prime, i64 %limit) {
entry:
  %square = mul nuw i64 %prime, %prime
  br label %test
test:
  %multiple = phi i64 [ %square, %entry ], [ %next, %mark ]
  %is_inside = icmp ult i64 %multiple, %limit
  br i1 %is_inside, label %mark, label %done
mark:
  %flag = getelementptr inbounds i8, ptr @is_composite, i64 %multiple
  store i8 1, ptr %flag
  %next = add nuw i64 %multiple, %prime
  br label %test
done:
  ret void
}

define i32 @main() {
entry:
  br label %examine
examine:
  %number = phi i64 [ 2, %entry ], [ %next, %advance ]
  %count = phi i32 [ 0, %entry ], [ %new_count, %advance ]
  %flag = getelementptr inbounds i8, ptr @is_composite, i64 %number
  %mark = load i8, ptr %flag
  %is_prime = icmp eq i8 %mark, 0
  br i1 %is_prime, label %found, label %advance
found:
  call void @cross_out_multiples(i64 %number, i64 10000000)
  %one_more = add i32 %count, 1
  br label %advance
advance:
  %new_count = phi i32 [ %count, %examine ], [ %one_more, %found ]
  %next = add nuw i64 %number, 1
  %goes_on = icmp ult i64 %next, 10000000
  br i1 %goes_on, label %examine, label %done
done:
  call i32 (ptr, ...) @printf(ptr @report, i32 %new_count, i32 10000000)
  ret i32 0
}
