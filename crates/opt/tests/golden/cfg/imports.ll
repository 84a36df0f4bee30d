; passes: switch-tables
; not interpreted: the functions have no bodies
declare void @first()
declare void @second()
declare void @third()
declare dllimport void @imported()

define ptr @own_addresses(i32 %x) {
entry:
  switch i32 %x, label %join [ i32 0, label %a i32 1, label %b i32 2, label %c ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
join:
  %address = phi ptr [ null, %entry ], [ @first, %a ], [ @second, %b ], [ @third, %c ]
  ret ptr %address
}

; The switch stays: the address of an import is loaded from a slot.
define ptr @imported_address(i32 %x) {
entry:
  switch i32 %x, label %join [ i32 0, label %a i32 1, label %b i32 2, label %c ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
join:
  %address = phi ptr [ null, %entry ], [ @first, %a ], [ @second, %b ], [ @imported, %c ]
  ret ptr %address
}
