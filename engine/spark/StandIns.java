package lakeward;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.Schema;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.formats.BaseFormatModel;
import org.apache.iceberg.formats.FormatModel;
import org.apache.iceberg.formats.FormatModelRegistry;
import org.apache.iceberg.formats.ModelWriteBuilder;
import org.apache.iceberg.shaded.org.apache.parquet.schema.MessageType;
import org.apache.iceberg.shaded.org.apache.parquet.schema.PrimitiveType;
import org.apache.iceberg.shaded.org.apache.parquet.schema.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.Pair;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * Reads and writes the Parquet columns that Spark is shown as longs or bytes: see stand_ins.py.
 *
 * <p>Files get the true type, and Spark's reader and writer a schema without it. The compiler is Janino, which has
 * neither generics nor lambdas.
 */
public class StandIns implements SparkPlugin {
  private static final String TRUE_TYPES = "lakeward.stand-ins";
  private static boolean isInstalled = false;

  public DriverPlugin driverPlugin() {
    return null;
  }

  public ExecutorPlugin executorPlugin() {
    try {
      install();
    } catch (ReflectiveOperationException error) {
      throw new IllegalStateException(error);
    }
    return null;
  }

  /** The registry takes no second model for Spark's rows, so the one that it has is wrapped in place. */
  private static synchronized void install() throws ReflectiveOperationException {
    if (isInstalled) {
      return;
    }
    Map models = (Map) opened(FormatModelRegistry.class, "MODELS").get(null);
    Object key = Pair.of(FileFormat.PARQUET, InternalRow.class);
    Object model = models.get(key);
    Field reader = opened(BaseFormatModel.class, "readerFunction");
    reader.set(model, Wrapper.around(reader.get(model), BaseFormatModel.ReaderFunction.class));
    // Equality deletes are read as these.
    Object generic = models.get(Pair.of(FileFormat.PARQUET, Record.class));
    reader.set(generic, Wrapper.around(reader.get(generic), BaseFormatModel.ReaderFunction.class));
    Field writer = opened(BaseFormatModel.class, "writerFunction");
    writer.set(model, Wrapper.around(writer.get(model), BaseFormatModel.WriterFunction.class));
    models.put(key, Wrapper.around(model, FormatModel.class));
    isInstalled = true;
  }

  private static Field opened(Class owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }

  /** Wraps the model, its reader and writer functions, and each of its write builders. */
  static class Wrapper implements InvocationHandler {
    private final Object wrapped;
    private Schema shown;
    private String trueTypes;

    Wrapper(Object wrapped) {
      this.wrapped = wrapped;
    }

    static Object around(Object wrapped, Class face) {
      return Proxy.newProxyInstance(face.getClassLoader(), new Class[] {face}, new Wrapper(wrapped));
    }

    public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
      String name = method.getName();
      if (name.equals("read") || name.equals("write")) {
        MessageType stored = (MessageType) arguments[1];
        arguments[1] = new MessageType(stored.getName(), plainFields(stored.getFields(), (Schema) arguments[0]));
      } else if (name.equals("schema")) {
        shown = (Schema) arguments[0];
      } else if (name.equals("set") && TRUE_TYPES.equals(arguments[0])) {
        trueTypes = (String) arguments[1];
      } else if (name.equals("build") && trueTypes != null && shown != null) {
        ((ModelWriteBuilder) wrapped).schema(withTrueTypes(shown, trueTypes));
      }
      Object result;
      try {
        result = method.invoke(wrapped, arguments);
      } catch (InvocationTargetException error) {
        throw error.getCause();
      }
      if (result == wrapped) {
        return proxy;
      }
      return name.equals("writeBuilder") ? around(result, ModelWriteBuilder.class) : result;
    }
  }

  static Schema withTrueTypes(Schema schema, String trueTypes) {
    Map byId = new HashMap();
    for (String line : trueTypes.split("\n")) {
      String[] parts = line.split("=", 2);
      byId.put(Integer.valueOf(parts[0]), parts[1]);
    }
    return new Schema(schema.schemaId(), trueFields(schema.columns(), byId), schema.identifierFieldIds());
  }

  private static List trueFields(List fields, Map byId) {
    List changed = new ArrayList();
    for (Object member : fields) {
      Types.NestedField field = (Types.NestedField) member;
      changed.add(
          Types.NestedField.of(field.fieldId(), field.isOptional(), field.name(), trueType(field, byId), field.doc()));
    }
    return changed;
  }

  private static org.apache.iceberg.types.Type trueType(Types.NestedField field, Map byId) {
    org.apache.iceberg.types.Type type = field.type();
    if (!type.isNestedType()) {
      String name = (String) byId.get(Integer.valueOf(field.fieldId()));
      return name == null ? type : Types.fromTypeName(name);
    }
    List members = trueFields(type.asNestedType().fields(), byId);
    if (type.isStructType()) {
      return Types.StructType.of(members);
    }
    Types.NestedField first = (Types.NestedField) members.get(0);
    Types.NestedField last = (Types.NestedField) members.get(members.size() - 1);
    if (type.isListType()) {
      return last.isOptional()
          ? Types.ListType.ofOptional(last.fieldId(), last.type())
          : Types.ListType.ofRequired(last.fieldId(), last.type());
    }
    return last.isOptional()
        ? Types.MapType.ofOptional(first.fieldId(), last.fieldId(), first.type(), last.type())
        : Types.MapType.ofRequired(first.fieldId(), last.fieldId(), first.type(), last.type());
  }

  static List plainFields(List fields, Schema expected) {
    List changed = new ArrayList();
    for (Object member : fields) {
      Type field = (Type) member;
      if (field.isPrimitive()) {
        changed.add(plain(field.asPrimitiveType(), expected));
      } else {
        changed.add(field.asGroupType().withNewFields(plainFields(field.asGroupType().getFields(), expected)));
      }
    }
    return changed;
  }

  private static Type plain(PrimitiveType field, Schema expected) {
    if (field.getId() == null || field.getLogicalTypeAnnotation() == null) {
      return field;
    }
    String stored = field.getLogicalTypeAnnotation().toString();
    int id = field.getId().intValue();
    if (stored.startsWith("GEO")
        || stored.startsWith("TIME(MICROS")
        || (stored.startsWith("TIMESTAMP(NANOS") && !(expected.findType(id) instanceof Types.TimestampType))) {
      return new PrimitiveType(field.getRepetition(), field.getPrimitiveTypeName(), field.getName()).withId(id);
    }
    // Its numbers would be taken for other times.
    if ((stored.startsWith("TIME") || stored.equals("DATE")) && expected.findType(id) instanceof Types.LongType) {
      throw new UnsupportedOperationException("A file has " + stored + " for " + field.getName() + ", unlike the table.");
    }
    return field;
  }
}
