import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.util.Properties;

/** Runs Debezium's embedded engine with the properties file given, and prints each record's value on a line. */
public class Relay {
  public static void main(String[] arguments) throws Exception {
    Properties settings = new Properties();
    try (FileReader file = new FileReader(arguments[0])) {
      settings.load(file);
    }
    DebeziumEngine<ChangeEvent<String, String>> engine =
        DebeziumEngine.create(Json.class)
            .using(settings)
            .using(
                (success, message, error) -> {
                  System.err.println(message);
                  if (error != null) {
                    error.printStackTrace();
                  }
                  System.exit(1);
                })
            .notifying(
                (records, committer) -> {
                  for (ChangeEvent<String, String> record : records) {
                    System.out.println(record.value());
                    committer.markProcessed(record);
                  }
                  committer.markBatchFinished();
                })
            .build();
    engine.run();
  }
}
