/** The class library. Programs are compiled against the JDK's, so each method here has the JDK's descriptor. */
module java.base {}
