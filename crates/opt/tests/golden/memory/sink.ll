; passes: sink

; The product follows its use. The load may not pass the store.
define i32 @to_the_use(ptr %p, ptr %q, i32 %a, i1 %c) {
entry:
  %product = mul i32 %a, %a
  %loaded = load i32, ptr %p
  store i32 0, ptr %q
  br i1 %c, label %uses, label %ignores
uses:
  %r = add i32 %product, %loaded
  ret i32 %r
ignores:
  ret i32 0
}
