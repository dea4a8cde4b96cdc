import java.io.BufferedReader;
import java.io.InputStreamReader;
import weka.classifiers.Evaluation;
import weka.classifiers.trees.J48;

/**
 * Runs J48 many times in one JVM. Each line of the input is a command line for J48, with tabs
 * between its arguments. The output is what J48 prints for each, followed by a NUL character.
 */
public class RunJ48 {
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            System.out.print(Evaluation.evaluateModel(new J48(), line.split("\t")) + "\0");
        }
    }
}
