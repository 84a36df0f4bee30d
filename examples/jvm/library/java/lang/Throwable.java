package java.lang;

import java.util.Arrays;

/** It has no stack trace. */
public class Throwable implements java.io.Serializable {
    private final String message;
    private Throwable cause;
    private Throwable[] suppressed;

    public Throwable() { message = null; }
    public Throwable(String message) { this.message = message; }
    public Throwable(Throwable cause) { this(cause == null ? null : cause.toString(), cause); }
    public Throwable(String message, Throwable cause) { this.message = message; this.cause = cause; }
    protected Throwable(String message, Throwable cause, boolean suppresses, boolean traces) { this(message, cause); }

    public String getMessage() { return message; }
    public String getLocalizedMessage() { return getMessage(); }
    public Throwable getCause() { return cause; }
    public Throwable initCause(Throwable cause) { this.cause = cause; return this; }
    public Throwable fillInStackTrace() { return this; }
    public final Throwable[] getSuppressed() { return suppressed == null ? new Throwable[0] : suppressed.clone(); }

    public final void addSuppressed(Throwable other) {
        Throwable[] earlier = getSuppressed();
        suppressed = Arrays.copyOf(earlier, earlier.length + 1);
        suppressed[earlier.length] = other;
    }

    public String toString() {
        String text = getLocalizedMessage();
        return text == null ? getClass().getName() : getClass().getName() + ": " + text;
    }

    public void printStackTrace() {
        System.err.println(this);
        for (Throwable it = getCause(); it != null; it = it.getCause()) System.err.println("Caused by: " + it);
    }
}
