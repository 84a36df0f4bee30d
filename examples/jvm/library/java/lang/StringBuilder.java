package java.lang;

import java.util.Arrays;

public final class StringBuilder implements CharSequence {
    private char[] chars;
    private int length;

    public StringBuilder() { this(16); }
    public StringBuilder(int capacity) { chars = new char[capacity]; }
    public StringBuilder(String text) { this(text.length() + 16); append(text); }
    public StringBuilder(CharSequence text) { this(text.toString()); }

    public int length() { return length; }
    public char charAt(int index) { return chars[checked(index)]; }
    public void setCharAt(int index, char c) { chars[checked(index)] = c; }
    public int indexOf(String part) { return toString().indexOf(part); }
    public String substring(int begin) { return substring(begin, length); }
    public String substring(int begin, int end) { return toString().substring(begin, end); }
    public String toString() { return new String(chars, 0, length); }

    private int checked(int index) {
        if (index >= 0 && index < length) return index;
        throw new StringIndexOutOfBoundsException("index " + index + ",length " + length);
    }

    public void ensureCapacity(int capacity) {
        if (capacity > chars.length) chars = Arrays.copyOf(chars, Math.max(capacity, 2 * chars.length));
    }

    public void setLength(int wanted) {
        String.checkRange(0, wanted, wanted);
        while (length < wanted) append('\0');
        length = wanted;
    }

    public StringBuilder append(Object value) { return append(String.valueOf(value)); }
    public StringBuilder append(CharSequence value) { return append(String.valueOf(value)); }
    public StringBuilder append(String value) { return append((value == null ? "null" : value).chars); }
    public StringBuilder append(boolean value) { return append(String.valueOf(value)); }
    public StringBuilder append(int value) { return append((long) value); }
    public StringBuilder append(float value) { return append(Float.toString(value)); }
    public StringBuilder append(double value) { return append(Double.toString(value)); }
    public StringBuilder append(char[] value) { return append(value, 0, value.length); }

    public StringBuilder append(char value) {
        ensureCapacity(length + 1);
        chars[length++] = value;
        return this;
    }

    public StringBuilder append(char[] value, int start, int count) {
        ensureCapacity(length + count);
        System.arraycopy(value, start, chars, length, count);
        length += count;
        return this;
    }

    /** Works on the negative value, which every long has. */
    public StringBuilder append(long value) {
        if (value < 0) append('-');
        else value = -value;
        int end = length + 1;
        for (long rest = value; rest <= -10; rest /= 10) end++;
        ensureCapacity(end);
        for (int i = end - 1; i >= length; i--, value /= 10) chars[i] = (char) ('0' - value % 10);
        length = end;
        return this;
    }

    public StringBuilder insert(int place, String value) { return replace(place, place, String.valueOf(value)); }
    public StringBuilder insert(int place, Object value) { return insert(place, String.valueOf(value)); }
    public StringBuilder insert(int place, char value) { return insert(place, String.valueOf(value)); }
    public StringBuilder insert(int place, int value) { return insert(place, String.valueOf(value)); }
    public StringBuilder insert(int place, long value) { return insert(place, String.valueOf(value)); }
    public StringBuilder delete(int begin, int end) { return replace(begin, end, ""); }
    public StringBuilder deleteCharAt(int index) { return delete(checked(index), index + 1); }

    public StringBuilder replace(int begin, int end, String with) {
        end = Math.min(end, length);
        String.checkRange(begin, end, length);
        int growth = with.length() - (end - begin);
        ensureCapacity(length + growth);
        System.arraycopy(chars, end, chars, end + growth, length - end);
        System.arraycopy(with.chars, 0, chars, begin, with.length());
        length += growth;
        return this;
    }

    public StringBuilder reverse() {
        for (int i = 0; i < length / 2; i++) swap(i, length - 1 - i);
        for (int i = 1; i < length; i++) {
            if (Character.isLowSurrogate(chars[i - 1]) && Character.isHighSurrogate(chars[i])) swap(i - 1, i++);
        }
        return this;
    }

    private void swap(int i, int j) {
        char first = chars[i];
        chars[i] = chars[j];
        chars[j] = first;
    }
}
