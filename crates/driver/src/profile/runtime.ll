; The code that each instrumented module carries, in place of a run-time library. docs/profiles.md has the format.
;
; A module has one section of the file. It finds that by its header, and adds its counts under a lock on the file.

%header = type { i64, i64, i64, i64, i64, i64 } ; magic, version, identity, words of the table, edges, calls
%target = type { i64, i64 }                     ; an address while the program runs, a name in the file; a count
%call = type [4 x %target]

; The compiler fills these.
@__graver_profile_counters = internal global [0 x i64] zeroinitializer, align 8
@__graver_profile_description = internal constant %header zeroinitializer, align 8
@__graver_profile_functions = internal constant { ptr, i64 } zeroinitializer, align 8
@__graver_profile_path = internal constant [1 x i8] zeroinitializer

@__graver_profile_complaint = private constant [44 x i8] c"graver: cannot add to the profile `%s`: %s\0A\00"
@__graver_profile_damage = private constant [34 x i8] c"it is damaged, or of another kind\00"

; Keeps the most frequent targets (Misra and Gries): a new one wears down the rarest, and then takes its place.
define internal void @__graver_profile_count_target(ptr nocapture %call, i64 %key, i64 %times) noinline nounwind {
entry:
  br label %search
search:
  %index = phi i64 [ 0, %entry ], [ %next, %other ]
  %rarest = phi ptr [ %call, %entry ], [ %new_rarest, %other ]
  %least = phi i64 [ -1, %entry ], [ %new_least, %other ]
  %slot = getelementptr %target, ptr %call, i64 %index
  %slot_key = load i64, ptr %slot
  %slot_count = getelementptr %target, ptr %slot, i64 0, i32 1
  %count = load i64, ptr %slot_count
  %is_found = icmp eq i64 %slot_key, %key
  br i1 %is_found, label %found, label %other
found:
  %sum = add i64 %count, %times
  store i64 %sum, ptr %slot_count
  ret void
other:
  %is_rarer = icmp ult i64 %count, %least
  %new_rarest = select i1 %is_rarer, ptr %slot, ptr %rarest
  %new_least = select i1 %is_rarer, i64 %count, i64 %least
  %next = add i64 %index, 1
  %is_last = icmp eq i64 %next, 4
  br i1 %is_last, label %missing, label %search
missing:
  %rarest_count = getelementptr %target, ptr %new_rarest, i64 0, i32 1
  %stays = icmp ugt i64 %new_least, %times
  br i1 %stays, label %wear, label %replace
wear:
  %worn = sub i64 %new_least, %times
  store i64 %worn, ptr %rarest_count
  ret void
replace:
  store i64 %key, ptr %new_rarest
  store i64 %times, ptr %rarest_count
  ret void
}

define internal i64 @__graver_profile_description_bytes(ptr %header) nounwind {
  %field = getelementptr %header, ptr %header, i64 0, i32 3
  %table = load i64, ptr %field
  %words = add i64 %table, 6
  %bytes = mul i64 %words, 8
  ret i64 %bytes
}

define internal i64 @__graver_profile_edge_bytes(ptr %header) nounwind {
  %field = getelementptr %header, ptr %header, i64 0, i32 4
  %edges = load i64, ptr %field
  %bytes = mul i64 %edges, 8
  ret i64 %bytes
}

define internal i64 @__graver_profile_counter_bytes(ptr %header) nounwind {
  %field = getelementptr %header, ptr %header, i64 0, i32 5
  %calls = load i64, ptr %field
  %call_bytes = mul i64 %calls, 64
  %edge_bytes = call i64 @__graver_profile_edge_bytes(ptr %header)
  %bytes = add i64 %edge_bytes, %call_bytes
  ret i64 %bytes
}

define internal i64 @__graver_profile_section_bytes(ptr %header) nounwind {
  %description = call i64 @__graver_profile_description_bytes(ptr %header)
  %counters = call i64 @__graver_profile_counter_bytes(ptr %header)
  %summed = add i64 %description, %counters
  %bytes = add i64 %summed, 8
  ret i64 %bytes
}

; What the checksum of this module's section should be, and where it goes.
define internal { i64, ptr } @__graver_profile_checksum(ptr %section) noinline nounwind optsize {
entry:
  %bytes = call i64 @__graver_profile_section_bytes(ptr @__graver_profile_description)
  %summed = sub i64 %bytes, 8
  %end = getelementptr i8, ptr %section, i64 %summed
  br label %loop
loop:
  %at = phi ptr [ %section, %entry ], [ %next, %loop ]
  %factor = phi i64 [ 1, %entry ], [ %next_factor, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %next_sum, %loop ]
  %word = load i64, ptr %at
  %product = mul i64 %word, %factor
  %next_sum = add i64 %sum, %product
  %next_factor = add i64 %factor, 2
  %next = getelementptr i64, ptr %at, i64 1
  %is_done = icmp eq ptr %next, %end
  br i1 %is_done, label %done, label %loop
done:
  %half = insertvalue { i64, ptr } poison, i64 %next_sum, 0
  %result = insertvalue { i64, ptr } %half, ptr %end, 1
  ret { i64, ptr } %result
}

; The name of the function at an address, or zero if this module doesn't define it.
define internal i64 @__graver_profile_name(i64 %address) nounwind {
entry:
  br label %loop
loop:
  %row = phi ptr [ @__graver_profile_functions, %entry ], [ %next, %compare ]
  %function = load i64, ptr %row
  %is_end = icmp eq i64 %function, 0
  br i1 %is_end, label %unknown, label %compare
compare:
  %next = getelementptr %target, ptr %row, i64 1
  %is_found = icmp eq i64 %function, %address
  br i1 %is_found, label %found, label %loop
found:
  %field = getelementptr %target, ptr %row, i64 0, i32 1
  %name = load i64, ptr %field
  ret i64 %name
unknown:
  ret i64 0
}

; Adds the counters to a copy of this module's section. Other threads may still be counting.
define internal void @__graver_profile_add(ptr %section) noinline nounwind optsize {
entry:
  %description_bytes = call i64 @__graver_profile_description_bytes(ptr @__graver_profile_description)
  %edge_bytes = call i64 @__graver_profile_edge_bytes(ptr @__graver_profile_description)
  %counter_bytes = call i64 @__graver_profile_counter_bytes(ptr @__graver_profile_description)
  %sums = getelementptr i8, ptr %section, i64 %description_bytes
  br label %edges
edges:
  %edge_offset = phi i64 [ 0, %entry ], [ %next_edge, %edge ]
  %has_edge = icmp ult i64 %edge_offset, %edge_bytes
  br i1 %has_edge, label %edge, label %targets
edge:
  %counter = getelementptr i8, ptr @__graver_profile_counters, i64 %edge_offset
  %count = load volatile i64, ptr %counter
  %stored = getelementptr i8, ptr %sums, i64 %edge_offset
  %old = load i64, ptr %stored
  %new = add i64 %old, %count
  store i64 %new, ptr %stored
  %next_edge = add i64 %edge_offset, 8
  br label %edges
targets:
  %offset = phi i64 [ %edge_bytes, %edges ], [ %next, %target ], [ %next, %called ]
  %has_target = icmp ult i64 %offset, %counter_bytes
  br i1 %has_target, label %target, label %done
target:
  %slot = getelementptr i8, ptr @__graver_profile_counters, i64 %offset
  %slot_count = getelementptr %target, ptr %slot, i64 0, i32 1
  %times = load volatile i64, ptr %slot_count
  %next = add i64 %offset, 16
  %is_unused = icmp eq i64 %times, 0
  br i1 %is_unused, label %targets, label %called
called:
  %address = load volatile i64, ptr %slot
  %name = call i64 @__graver_profile_name(i64 %address)
  %among_calls = sub i64 %offset, %edge_bytes
  %within_call = urem i64 %among_calls, 64
  %call_offset = sub i64 %offset, %within_call
  %call = getelementptr i8, ptr %sums, i64 %call_offset
  call void @__graver_profile_count_target(ptr %call, i64 %name, i64 %times)
  br label %targets
done:
  %checksum = call { i64, ptr } @__graver_profile_checksum(ptr %section)
  %sum = extractvalue { i64, ptr } %checksum, 0
  %place = extractvalue { i64, ptr } %checksum, 1
  store i64 %sum, ptr %place
  ret void
}

define internal void @__graver_profile_blank(ptr %section) nounwind optsize {
  %bytes = call i64 @__graver_profile_section_bytes(ptr @__graver_profile_description)
  %described = call i64 @__graver_profile_description_bytes(ptr @__graver_profile_description)
  call void @llvm.memset.p0.i64(ptr %section, i8 0, i64 %bytes, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %section, ptr @__graver_profile_description, i64 %described, i1 false)
  ret void
}

; The offset of this module's section, or else the file's size. -1 if the file is not a row of sections.
define internal i64 @__graver_profile_find(i32 %file, i64 %size) nounwind optsize {
entry:
  %header = alloca %header
  br label %loop
loop:
  %offset = phi i64 [ 0, %entry ], [ %next, %compare ]
  %left = sub i64 %size, %offset
  %is_end = icmp eq i64 %left, 0
  br i1 %is_end, label %found, label %read
read:
  %got = call i64 @pread(i32 %file, ptr %header, i64 48, i64 %offset)
  %is_whole = icmp eq i64 %got, 48
  br i1 %is_whole, label %check, label %damaged
check:
  %kind = load i128, ptr %header, align 8
  %own_kind = load i128, ptr @__graver_profile_description, align 8
  %is_same_kind = icmp eq i128 %kind, %own_kind
  %bytes = call i64 @__graver_profile_section_bytes(ptr %header)
  %last = sub i64 %bytes, 1
  %fits = icmp ult i64 %last, %left
  %is_section = and i1 %is_same_kind, %fits
  br i1 %is_section, label %compare, label %damaged
compare:
  %order = call i32 @memcmp(ptr %header, ptr @__graver_profile_description, i64 48)
  %next = add i64 %offset, %bytes
  %is_own = icmp eq i32 %order, 0
  br i1 %is_own, label %found, label %loop
found:
  ret i64 %offset
damaged:
  ret i64 -1
}

; Returns why it failed, or null.
define internal ptr @__graver_profile_update(i32 %file, ptr %section, i64 %bytes) nounwind optsize {
entry:
  br label %lock
lock:
  %locking = call i32 @flock(i32 %file, i32 2) ; LOCK_EX
  %is_locked = icmp eq i32 %locking, 0
  br i1 %is_locked, label %find, label %unlocked
unlocked:
  %errno = call ptr @__errno_location()
  %cause = load i32, ptr %errno
  %was_interrupted = icmp eq i32 %cause, 4 ; EINTR
  br i1 %was_interrupted, label %lock, label %failed
find:
  %size = call i64 @lseek(i32 %file, i64 0, i32 2) ; SEEK_END
  %offset = call i64 @__graver_profile_find(i32 %file, i64 %size)
  %is_damaged = icmp slt i64 %offset, 0
  br i1 %is_damaged, label %damaged, label %fetch
fetch:
  %is_new = icmp eq i64 %offset, %size
  br i1 %is_new, label %new, label %old
new:
  call void @__graver_profile_blank(ptr %section)
  br label %add
old:
  %got = call i64 @pread(i32 %file, ptr %section, i64 %bytes, i64 %offset)
  %is_read = icmp eq i64 %got, %bytes
  br i1 %is_read, label %verify, label %failed
verify:
  %checksum = call { i64, ptr } @__graver_profile_checksum(ptr %section)
  %sum = extractvalue { i64, ptr } %checksum, 0
  %place = extractvalue { i64, ptr } %checksum, 1
  %stored = load i64, ptr %place
  %is_intact = icmp eq i64 %sum, %stored
  br i1 %is_intact, label %add, label %damaged
add:
  call void @__graver_profile_add(ptr %section)
  %put = call i64 @pwrite(i32 %file, ptr %section, i64 %bytes, i64 %offset)
  %is_written = icmp eq i64 %put, %bytes
  br i1 %is_written, label %done, label %failed
done:
  ret ptr null
damaged:
  ret ptr @__graver_profile_damage
failed:
  %reason = call ptr @__graver_profile_system_error()
  ret ptr %reason
}

define internal ptr @__graver_profile_system_error() nounwind optsize {
  %errno = call ptr @__errno_location()
  %cause = load i32, ptr %errno
  %reason = call ptr @strerror(i32 %cause)
  ret ptr %reason
}

; The section is held in mapped memory, since the program's allocator may be gone by now.
define internal void @__graver_profile_save() nounwind optsize {
entry:
  %bytes = call i64 @__graver_profile_section_bytes(ptr @__graver_profile_description)
  ; PROT_READ | PROT_WRITE, and MAP_PRIVATE | MAP_ANONYMOUS
  %section = call ptr @mmap(ptr null, i64 %bytes, i32 3, i32 34, i32 -1, i64 0)
  %is_mapped = icmp ne ptr %section, inttoptr (i64 -1 to ptr)
  br i1 %is_mapped, label %open, label %failed
open:
  ; O_RDWR | O_CREAT | O_CLOEXEC, and the mode 0666
  %file = call i32 (ptr, i32, ...) @open(ptr @__graver_profile_path, i32 524354, i32 438)
  %is_open = icmp sge i32 %file, 0
  br i1 %is_open, label %update, label %failed
update:
  %problem = call ptr @__graver_profile_update(i32 %file, ptr %section, i64 %bytes)
  ; A child that another thread has forked meanwhile would hold the lock on.
  call i32 @flock(i32 %file, i32 8) ; LOCK_UN
  call i32 @close(i32 %file)
  call i32 @munmap(ptr %section, i64 %bytes)
  %is_saved = icmp eq ptr %problem, null
  br i1 %is_saved, label %done, label %complain
failed:
  %system_error = call ptr @__graver_profile_system_error()
  br label %complain
complain:
  %reason = phi ptr [ %problem, %update ], [ %system_error, %failed ]
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @__graver_profile_complaint, ptr @__graver_profile_path, ptr %reason)
  br label %done
done:
  ret void
}

; The parent saves what was counted before a fork.
define internal void @__graver_profile_reset() nounwind optsize {
  %bytes = call i64 @__graver_profile_counter_bytes(ptr @__graver_profile_description)
  call void @llvm.memset.p0.i64(ptr @__graver_profile_counters, i8 0, i64 %bytes, i1 false)
  ret void
}

define internal void @__graver_profile_start() nounwind optsize {
  call i32 @pthread_atfork(ptr null, ptr null, ptr @__graver_profile_reset)
  ret void
}

declare ptr @__errno_location() nounwind
declare i32 @close(i32) nounwind
declare i32 @dprintf(i32, ptr, ...) nounwind
declare i32 @flock(i32, i32) nounwind
declare i64 @lseek(i32, i64, i32) nounwind
declare i32 @memcmp(ptr, ptr, i64) nounwind
declare ptr @mmap(ptr, i64, i32, i32, i32, i64) nounwind
declare i32 @munmap(ptr, i64) nounwind
declare i32 @open(ptr, i32, ...) nounwind
declare i64 @pread(i32, ptr, i64, i64) nounwind
declare i32 @pthread_atfork(ptr, ptr, ptr) nounwind
declare i64 @pwrite(i32, ptr, i64, i64) nounwind
declare ptr @strerror(i32) nounwind
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
