package java.lang;

/** The conversions b, c, d, e, f, n, o, s, x and %, with a width, a precision and the flags "-+0, ". */
final class Formatting {
    static String format(String format, Object[] args) {
        StringBuilder out = new StringBuilder();
        for (int i = 0, next = 0; i < format.length(); i++) {
            if (format.charAt(i) != '%') {
                out.append(format.charAt(i));
                continue;
            }
            int start = ++i, width = 0, precision = -1;
            while ("-+0, ".indexOf(format.charAt(i)) >= 0) i++;
            String flags = format.substring(start, i);
            while (Character.isDigit(format.charAt(i))) width = 10 * width + format.charAt(i++) - '0';
            if (format.charAt(i) == '.') {
                for (precision = 0; Character.isDigit(format.charAt(++i)); ) {
                    precision = 10 * precision + format.charAt(i) - '0';
                }
            }
            char kind = Character.toLowerCase(format.charAt(i));
            String text = kind == 'n' ? "\n" : kind == '%' ? "%" : convert(kind, flags, precision, args[next++]);
            out.append(pad(kind == format.charAt(i) ? text : text.toUpperCase(), flags, width));
        }
        return out.toString();
    }

    private static String convert(char kind, String flags, int precision, Object arg) {
        if (kind == 'b') return String.valueOf(arg != null && !arg.equals(false));
        if (kind == 's' || arg == null) {
            String text = String.valueOf(arg);
            return precision >= 0 && precision < text.length() ? text.substring(0, precision) : text;
        }
        boolean isReal = arg instanceof Double || arg instanceof Float;
        if (kind == 'c' && !isReal) return arg instanceof Integer code ? "" + (char) (int) code : arg.toString();
        if (arg instanceof Number number && isReal && (kind == 'e' || kind == 'f')) {
            return decorate(real(number.doubleValue(), kind == 'e', precision < 0 ? 6 : precision), flags);
        }
        if (arg instanceof Number number && !isReal) {
            int unused = arg instanceof Byte ? 56 : arg instanceof Short ? 48 : arg instanceof Integer ? 32 : 0;
            long bits = number.longValue() << unused >>> unused;
            if (kind == 'd') return decorate(arg.toString(), flags);
            if (kind == 'x' || kind == 'o') return kind == 'x' ? Long.toHexString(bits) : Long.toOctalString(bits);
        }
        throw new IllegalArgumentException("can't format a " + arg.getClass().getName() + " with %" + kind);
    }

    /** Rounds the shortest digits half up, as the JDK does. */
    private static String real(double value, boolean isScientific, int precision) {
        if (!Double.isFinite(value)) return Double.toString(value);
        String text = Machine.doubleDigits(Math.abs(value));
        int mark = text.indexOf('e'), exponent = Integer.parseInt(text.substring(mark + 1));
        int point = isScientific ? 1 : exponent + 1, zeros = 1 + Math.max(0, -point), end = zeros + point + precision;
        StringBuilder digits = new StringBuilder("0".repeat(zeros) + text.substring(0, mark).replace(".", ""));
        while (digits.length() <= end) digits.append('0');
        for (int i = end - 1, carry = digits.charAt(end) >= '5' ? 1 : 0; carry > 0; i--) {
            carry = digits.charAt(i) == '9' ? 1 : 0;
            digits.setCharAt(i, carry > 0 ? '0' : (char) (digits.charAt(i) + 1));
        }
        if (isScientific && digits.charAt(0) == '1') {
            exponent++;
            end--;
        }
        digits.setLength(end);
        while (digits.length() > precision + 1 && digits.charAt(0) == '0') digits.deleteCharAt(0);
        if (precision > 0) digits.insert(digits.length() - precision, '.');
        if (isScientific) digits.append(exponent < 0 ? "e-" : "e+").append(pad("" + Math.abs(exponent), "0", 2));
        return (Double.compare(value, 0) < 0 ? "-" : "") + digits;
    }

    private static String decorate(String number, String flags) {
        StringBuilder out = new StringBuilder(number);
        int first = number.startsWith("-") ? 1 : 0, end = first;
        while (end < number.length() && Character.isDigit(number.charAt(end))) end++;
        while (flags.contains(",") && (end -= 3) > first) out.insert(end, ',');
        String sign = flags.contains("+") ? "+" : flags.contains(" ") ? " " : "";
        return (first > 0 || number.equals("NaN") ? "" : sign) + out;
    }

    private static String pad(String text, String flags, int width) {
        int count = Math.max(0, width - text.length());
        if (flags.contains("-")) return text + " ".repeat(count);
        if (!flags.contains("0") || text.endsWith("NaN") || text.endsWith("Infinity")) return " ".repeat(count) + text;
        int sign = "+- ".indexOf(text.charAt(0)) >= 0 ? 1 : 0;
        return text.substring(0, sign) + "0".repeat(count) + text.substring(sign);
    }
}
