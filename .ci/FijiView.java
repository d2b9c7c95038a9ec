// Prints what Bio-Formats and ImageJ see in files, for fiji.py. Each line of standard input is a
// path; each line of output is one of its facts: number of the file, program, key, value.
// With any argument, the facts are each series' axes, steps and planes, as Bio-Formats reads them.
import ij.CompositeImage;
import ij.ImagePlus;
import ij.io.Opener;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.zip.CRC32;
import loci.formats.ChannelSeparator;
import loci.formats.FormatTools;
import loci.formats.IFormatReader;
import loci.formats.ImageReader;
import loci.formats.MetadataTools;
import ome.units.UNITS;
import ome.units.quantity.Length;

class FijiView {
    static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    static String prefix;

    public static void main(String[] arguments) throws Exception {
        loci.common.DebugTools.setRootLevel("OFF");
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        int number = 0;
        for (String path : input.lines().toList()) {
            prefix = number + "\tBio-Formats\t";
            if (arguments.length > 0) {
                everySeries(path);
            } else {
                bioFormats(path);
                prefix = number + "\tImageJ\t";
                imageJ(path);
            }
            number++;
        }
    }

    static void say(String key, Object value) {
        if (value != null) OUT.println(prefix + key + "\t" + value.toString().replaceAll("\\s", " "));
    }

    static void add(CRC32 sum, double value) {
        sum.update(ByteBuffer.allocate(4).putFloat((float) value).array());
    }

    static Number micrometres(Length size) {
        return size == null ? null : size.value(UNITS.MICROMETER);
    }

    static void bioFormats(String path) throws Exception {
        try (var reader = new ImageReader()) {
            var header = MetadataTools.createOMEXMLMetadata();
            reader.setMetadataStore(header);
            reader.setId(path);
            int frames = reader.getSizeT(), slices = reader.getSizeZ(), channels = reader.getSizeC();
            say("shape", reader.getSeriesCount() * frames + " " + slices + " " + channels + " "
                + reader.getSizeY() + " " + reader.getSizeX());
            say("X", micrometres(header.getPixelsPhysicalSizeX(0)));
            say("Y", micrometres(header.getPixelsPhysicalSizeY(0)));
            say("Z", micrometres(header.getPixelsPhysicalSizeZ(0)));
            var interval = header.getPixelsTimeIncrement(0);
            say("T", interval == null ? null : interval.value(UNITS.SECOND));
            for (int c = 0; c < header.getChannelCount(0); c++) {
                say("name " + c, header.getChannelName(0, c));
                var color = header.getChannelColor(0, c);
                if (color != null) say("color " + c, String.format("#%06X", color.getValue() >>> 8));
                var emission = header.getChannelEmissionWavelength(0, c);
                if (emission != null) say("emission " + c, emission.value(UNITS.NANOMETER));
            }
            if (header.getInstrumentCount() > 0 && header.getObjectiveCount(0) > 0) {
                say("objective", header.getObjectiveModel(0, 0));
            }
            var sum = new CRC32();
            for (int series = 0; series < reader.getSeriesCount(); series++) {
                reader.setSeries(series);
                for (int i = 0; i < frames * slices * channels; i++) addPlane(sum, reader, i);
            }
            say("pixels", sum.getValue());
        }
    }

    static void everySeries(String path) {
        try (var reader = new ChannelSeparator()) {
            var header = MetadataTools.createOMEXMLMetadata();
            reader.setMetadataStore(header);
            reader.setId(path);
            for (int series = 0; series < reader.getSeriesCount(); series++) {
                reader.setSeries(series);
                int frames = reader.getSizeT(), slices = reader.getSizeZ(), channels = reader.getSizeC();
                say(series + " shape", frames + " " + slices + " " + channels);
                say(series + " X", micrometres(header.getPixelsPhysicalSizeX(series)));
                say(series + " Y", micrometres(header.getPixelsPhysicalSizeY(series)));
                say(series + " Z", micrometres(header.getPixelsPhysicalSizeZ(series)));
                var interval = header.getPixelsTimeIncrement(series);
                say(series + " T", interval == null ? null : interval.value(UNITS.SECOND));
                var sums = new StringBuilder();
                for (int i = 0; i < frames * slices * channels; i++) {
                    var sum = new CRC32();
                    addPlane(sum, reader, i);
                    sums.append(sum.getValue()).append(" ");
                }
                say(series + " planes", sums);
            }
        } catch (Exception error) {
            say("refusal", error);
        }
    }

    /** Planes are counted with channels fastest, then slices. */
    static void addPlane(CRC32 sum, IFormatReader reader, int i) throws Exception {
        int slices = reader.getSizeZ(), channels = reader.getSizeC();
        int plane = reader.getIndex(i / channels % slices, i % channels, i / channels / slices);
        var bytes = ByteBuffer.wrap(reader.openBytes(plane));
        bytes.order(reader.isLittleEndian() ? ByteOrder.LITTLE_ENDIAN : ByteOrder.BIG_ENDIAN);
        while (bytes.hasRemaining()) add(sum, next(bytes, reader.getPixelType()));
    }

    static double next(ByteBuffer bytes, int type) {
        return switch (type) {
            case FormatTools.INT8 -> bytes.get();
            case FormatTools.UINT8 -> bytes.get() & 0xFF;
            case FormatTools.UINT16 -> bytes.getShort() & 0xFFFF;
            case FormatTools.INT16 -> bytes.getShort();
            case FormatTools.FLOAT -> bytes.getFloat();
            default -> throw new IllegalArgumentException(FormatTools.getPixelTypeString(type));
        };
    }

    static void imageJ(String path) {
        ImagePlus image = new Opener().openImage(path);
        if (image == null) return;
        var scale = image.getCalibration();
        say("shape", image.getNFrames() + " " + image.getNSlices() + " " + image.getNChannels() + " "
            + image.getHeight() + " " + image.getWidth());
        if (scale.getXUnit().equals("micron")) say("X", scale.pixelWidth);
        if (scale.getYUnit().equals("micron")) say("Y", scale.pixelHeight);
        if (scale.getZUnit().equals("micron")) say("Z", scale.pixelDepth);
        if (scale.frameInterval > 0 && scale.getTimeUnit().equals("sec")) say("T", scale.frameInterval);
        for (int c = 0; c < image.getNChannels(); c++) {
            boolean isStack = image.getStackSize() > 1;
            say("name " + c, isStack ? image.getStack().getSliceLabel(c + 1) : image.getProp("Slice_Label"));
            var table = image instanceof CompositeImage all ? all.getChannelLut(c + 1) : image.getProcessor().getLut();
            say("color " + c, String.format("#%06X", table.getRGB(255) & 0xFFFFFF));
            say("emission " + c, image.getProp("Emission " + (c + 1) + " (nm)"));
        }
        say("objective", image.getProp("Objective"));
        var sum = new CRC32();
        for (int plane = 1; plane <= image.getStackSize(); plane++) {
            var pixels = image.getStack().getProcessor(plane);
            for (int i = 0; i < pixels.getPixelCount(); i++) add(sum, scale.getCValue(pixels.getf(i)));
        }
        say("pixels", sum.getValue());
    }
}
