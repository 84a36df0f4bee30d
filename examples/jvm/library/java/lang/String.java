package java.lang;

import java.util.Arrays;

public final class String implements CharSequence, Comparable<String>, java.io.Serializable {
    /** The virtual machine expects this first. */
    final char[] chars;
    private int hash;

    public String() { this(""); }
    public String(String other) { chars = other.chars; }
    public String(char[] chars) { this.chars = Arrays.copyOf(chars, chars.length); }
    public String(StringBuilder builder) { this(builder.toString()); }

    public String(char[] source, int start, int count) {
        checkRange(start, start + count, source.length);
        chars = new char[count];
        System.arraycopy(source, start, chars, 0, count);
    }

    static void checkRange(int begin, int end, int length) {
        if (begin < 0 || begin > end || end > length) {
            throw new StringIndexOutOfBoundsException("begin " + begin + ", end " + end + ", length " + length);
        }
    }

    public static String valueOf(Object value) { return value == null ? "null" : value.toString(); }
    public static String valueOf(char[] value) { return new String(value); }
    public static String valueOf(char[] value, int start, int count) { return new String(value, start, count); }
    public static String valueOf(boolean value) { return value ? "true" : "false"; }
    public static String valueOf(char value) { return new String(new char[] {value}); }
    public static String valueOf(int value) { return Integer.toString(value); }
    public static String valueOf(long value) { return Long.toString(value); }
    public static String valueOf(float value) { return Float.toString(value); }
    public static String valueOf(double value) { return Double.toString(value); }
    public static String format(String format, Object... args) { return Formatting.format(format, args); }
    public static String join(CharSequence glue, CharSequence... parts) { return join(glue, Arrays.asList(parts)); }

    public static String join(CharSequence glue, Iterable<? extends CharSequence> parts) {
        StringBuilder out = new StringBuilder();
        int count = 0;
        for (CharSequence part : parts) out.append(count++ == 0 ? "" : glue).append(part);
        return out.toString();
    }

    public native String intern();
    public String toString() { return this; }
    public String formatted(Object... args) { return format(this, args); }
    public int length() { return chars.length; }
    public boolean isEmpty() { return chars.length == 0; }
    public boolean isBlank() { return strip().isEmpty(); }
    public char[] toCharArray() { return Arrays.copyOf(chars, chars.length); }
    public boolean equals(Object other) { return other instanceof String it && Arrays.equals(chars, it.chars); }
    public boolean equalsIgnoreCase(String other) { return other != null && toLowerCase().equals(other.toLowerCase()); }
    public boolean contains(CharSequence part) { return indexOf(part.toString()) >= 0; }
    public boolean startsWith(String part) { return startsWith(part, 0); }
    public boolean endsWith(String part) { return startsWith(part, length() - part.length()); }
    public int indexOf(int c) { return indexOf(c, 0); }
    public int indexOf(String part) { return indexOf(part, 0); }
    public int lastIndexOf(int c) { return lastIndexOf(valueOf((char) c)); }
    public String substring(int begin) { return substring(begin, length()); }
    public String concat(String other) { return this + other.toString(); }
    public String replace(char old, char with) { return replace(valueOf(old), valueOf(with)); }

    public char charAt(int index) {
        if (index < 0 || index >= chars.length) {
            throw new StringIndexOutOfBoundsException("String index out of range: " + index);
        }
        return chars[index];
    }

    public void getChars(int begin, int end, char[] to, int place) {
        checkRange(begin, end, length());
        System.arraycopy(chars, begin, to, place, end - begin);
    }

    public int hashCode() {
        int sum = hash;
        if (sum == 0) {
            for (char c : chars) sum = 31 * sum + c;
            hash = sum;
        }
        return sum;
    }

    public int compareTo(String other) {
        for (int i = 0, end = Math.min(length(), other.length()); i < end; i++) {
            if (chars[i] != other.chars[i]) return chars[i] - other.chars[i];
        }
        return length() - other.length();
    }

    public boolean startsWith(String part, int start) {
        if (start < 0 || start > length() - part.length()) return false;
        for (int i = 0; i < part.length(); i++) if (chars[start + i] != part.chars[i]) return false;
        return true;
    }

    public int indexOf(int c, int start) {
        for (int i = Math.max(start, 0); i < chars.length; i++) if (chars[i] == c) return i;
        return -1;
    }

    public int indexOf(String part, int start) {
        for (int i = Math.max(Math.min(start, length()), 0); i <= length(); i++) if (startsWith(part, i)) return i;
        return -1;
    }

    public int lastIndexOf(String part) {
        int i = length();
        while (i >= 0 && !startsWith(part, i)) i--;
        return i;
    }

    public String substring(int begin, int end) {
        checkRange(begin, end, length());
        return new String(chars, begin, end - begin);
    }

    public String replace(CharSequence old, CharSequence with) {
        StringBuilder out = new StringBuilder();
        String sought = old.toString();
        for (int i = 0; i <= length(); ) {
            boolean isHere = startsWith(sought, i);
            if (isHere) out.append(with);
            if (isHere && !sought.isEmpty()) i += sought.length();
            else if (i++ < length()) out.append(chars[i - 1]);
        }
        return out.toString();
    }

    public String repeat(int count) {
        if (count < 0) throw new IllegalArgumentException("count is negative: " + count);
        StringBuilder out = new StringBuilder();
        while (count-- > 0) out.append(this);
        return out.toString();
    }

    public String trim() { return trim(false); }
    public String strip() { return trim(true); }

    private String trim(boolean byKind) {
        int begin = 0, end = length();
        while (begin < end && (byKind ? Character.isWhitespace(chars[begin]) : chars[begin] <= ' ')) begin++;
        while (begin < end && (byKind ? Character.isWhitespace(chars[end - 1]) : chars[end - 1] <= ' ')) end--;
        return substring(begin, end);
    }

    public String toUpperCase() { return Machine.withCase(this, true); }
    public String toLowerCase() { return Machine.withCase(this, false); }
}
