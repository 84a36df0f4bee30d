// Part of loader.c. Lets libgcc's unwinder through the program's frames: it asks for the DWARF entry of an address, and
// gets the program's own, or one that says what the word in `__unwind_info` does.

struct compact_frame {
    uint32_t start, encoding;
    const char *personality, *table;
};

struct bases {
    void *text, *data, *function;
};

enum { HAS_TABLE = 0x40000000, COMPRESSED_PAGE = 3 };
enum { DW_CFA_DEF_CFA = 0x0c, DW_CFA_OFFSET_EXTENDED = 0x05 };

static const uint32_t *in_unwind_info(uint32_t offset) { return unwind_info + offset / 4; }

// The header's words are the version, and the offset and the count of the common encodings, of the personalities, and
// of the index. An entry of the index is its first function, its page, and its first pair of a function and a table.
static struct compact_frame find_compact_frame(uint32_t address) {
    const uint32_t *index = in_unwind_info(unwind_info[5]);
    REQUIRE(index[0] <= address && address < index[3 * (size_t)(unwind_info[6] - 1)]);
    while (index[3] <= address) index += 3;
    const uint32_t *page = in_unwind_info(index[1]);
    const uint32_t *entries = page + (page[1] & 0xffff) / 4;
    struct compact_frame frame = {0};
    for (size_t i = 0; i < page[1] >> 16; i++) {
        int is_compressed = page[0] == COMPRESSED_PAGE;
        uint32_t start = is_compressed ? index[0] + (entries[i] & 0xffffff) : entries[2 * i];
        if (start > address) break;
        uint32_t choice = entries[i] >> 24;
        frame.start = start;
        if (!is_compressed) frame.encoding = entries[2 * i + 1];
        else if (choice < unwind_info[2]) frame.encoding = in_unwind_info(unwind_info[1])[choice];
        else frame.encoding = page[(page[2] & 0xffff) / 4 + choice - unwind_info[2]];
    }
    uint32_t personality = frame.encoding >> 28 & 3;
    if (personality) frame.personality = *(const char **)(image + in_unwind_info(unwind_info[3])[personality - 1]);
    for (const uint32_t *pair = in_unwind_info(index[2]); pair < in_unwind_info(index[5]); pair += 2) {
        if (frame.encoding & HAS_TABLE && pair[0] == frame.start) frame.table = image + pair[1];
    }
    return frame;
}

static __thread _Alignas(8) uint8_t dwarf[256];
static __thread uint8_t *dwarf_end;

static void put(const void *bytes, size_t size) { dwarf_end = mempcpy(dwarf_end, bytes, size); }

// Its second operand takes three bytes.
static void put_rule(uint8_t operation, uint8_t column, uint32_t number) {
    put((uint8_t[]){operation, column, number | 0x80, number >> 7 | 0x80, number >> 14}, 5);
}

static void put_saved(uint8_t column, uint32_t words_down) { put_rule(DW_CFA_OFFSET_EXTENDED, column, words_down); }

#ifdef __x86_64__
enum { RETURN_COLUMN = 16, DWARF_MODE = 4 };

static void put_rules(uint32_t encoding) {
    static const uint8_t COLUMNS[] = {0, 3, 12, 13, 14, 15, 6};
    uint32_t mode = encoding >> 24 & 15, words = encoding >> 16 & 0xff;
    put_saved(RETURN_COLUMN, 1);
    if (mode == 1) {
        put_rule(DW_CFA_DEF_CFA, 6, 16);
        put_saved(6, 2);
        for (uint32_t i = 0; i < 5; i++) {
            uint32_t saved = encoding >> 3 * i & 7;
            if (saved) put_saved(COLUMNS[saved], 2 + words - i);
        }
    } else {
        REQUIRE(mode == 2 && (encoding & 0xffff) == 0);
        put_rule(DW_CFA_DEF_CFA, 7, 8 * words);
    }
}
#else
enum { RETURN_COLUMN = 30, DWARF_MODE = 3 };

static void put_rules(uint32_t encoding) {
    REQUIRE((encoding >> 24 & 15) == 4);
    put_rule(DW_CFA_DEF_CFA, 29, 16);
    put_saved(30, 1);
    put_saved(29, 2);
    uint32_t depth = 2;
    for (uint32_t bit = 0; bit < 12; bit++) {
        if (!(encoding >> bit & 1)) continue;
        uint8_t first = bit < 8 ? 19 + 2 * bit : 72 + 2 * (bit - 8);
        put_saved(first, ++depth);
        put_saved(first + 1, ++depth);
    }
}
#endif

// Pads the entry, and fills in its length.
static void end_entry(uint8_t *start) {
    while ((dwarf_end - start) % 8) *dwarf_end++ = 0;
    *(uint32_t *)start = dwarf_end - start - 4;
}

const void *_Unwind_Find_FDE(char *address, struct bases *bases) {
    if (address < image || address >= image + image_size) {
        return ((typeof(_Unwind_Find_FDE) *)dlsym(RTLD_NEXT, "_Unwind_Find_FDE"))(address, bases);
    }
    struct compact_frame frame = find_compact_frame(address - image);
    if (!frame.encoding) return NULL;
    *bases = (struct bases){.function = image + frame.start};
    if ((frame.encoding >> 24 & 15) == DWARF_MODE) return eh_frame + (frame.encoding & 0xffffff);

    // The common entry, with units of one byte for code and of -8 for data, and with plain pointers.
    dwarf_end = dwarf;
    put((uint8_t[]){0, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'P', 'L', 0, 1, 0x78, RETURN_COLUMN, 10, 0}, 18);
    put((const void *)&frame.personality, 8);
    put("", 1);
    end_entry(dwarf);

    uint8_t *entry = dwarf_end;
    put((uint32_t[]){0, entry + 4 - dwarf}, 8);
    put((uintptr_t[]){(uintptr_t)bases->function, address + 1 - (char *)bases->function}, 16);
    put((uint8_t[]){8}, 1);
    put((const void *)&frame.table, 8);
    put_rules(frame.encoding);
    end_entry(entry);
    return entry;
}
