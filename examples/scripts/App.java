import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Holds 96 MiB outside the garbage-collected heap, in loadRecords. */
public class App {
  static final List<ByteBuffer> kept = new ArrayList<>();

  static void loadRecords(int count) {
    for (int i = 0; i < count; i++) kept.add(ByteBuffer.allocateDirect(8 << 20));
  }

  static void start() {
    loadRecords(12);
  }

  public static void main(String[] arguments) {
    start();
  }
}
