// What features.c finds in another object.
_Thread_local int shared_counter = 40;
int shared_table[] = {10, 11, 12};

int replaced(void) { return 2; }
