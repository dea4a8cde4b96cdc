"""A simulated cohort, and what R makes of it.

`python -m tests.regression.against_r` records R's answers again. It needs Rscript and mgcv.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

RECORDED = Path(__file__).with_name("recorded_in_r.json")
GRIDS = {
    "age": np.linspace(25, 85, 13),
    "sodium": np.linspace(130, 150, 13),
    "lactate": np.linspace(0.6, 6, 13),
    "noise": np.linspace(-1.8, 1.8, 13),
}
SCRIPT = """
library(mgcv)
d <- read.csv("cohort.csv", stringsAsFactors = TRUE)
grid <- cbind(read.csv("grid.csv"), ward = "a", smoker = 0)
terms <- ~ s(age) + s(sodium) + s(lactate) + s(noise) + ward + smoker
for (outcome in c("died", "log(days)")) {
  family <- if (outcome == "died") binomial() else gaussian()
  fit <- gam(update(terms, paste(outcome, "~ .")), family, d, select = TRUE, method = "REML")
  curves <- predict(fit, grid, type = "terms", se.fit = TRUE)
  write.csv(curves$fit, paste(outcome, "effects.csv"))
  write.csv(curves$se.fit, paste(outcome, "errors.csv"))
  write.csv(data.frame(predictor = predict(fit)[1:100]), paste(outcome, "predictions.csv"))
}
ratios <- function(formula) {
  fit <- glm(formula, binomial, d, control = list(epsilon = 1e-13))
  table <- cbind(exp(cbind(coef(fit), confint.default(fit))), coef(summary(fit))[, 4])
  colnames(table) <- c("value", "low", "high", "p")
  table[-1, , drop = FALSE]
}
write.csv(ratios(died ~ I(age / 10) + bmi + relevel(ward, "c") + smoker), "adjusted.csv")
write.csv(rbind(ratios(died ~ I(age / 10)), ratios(died ~ bmi), ratios(died ~ relevel(ward, "c")),
                ratios(died ~ smoker)), "crude.csv")
"""


def cohort(n=3000):
    random = np.random.RandomState(0)  # its stream is the same in every version of NumPy
    table = pd.DataFrame(
        {
            "age": random.uniform(20, 90, n),
            "sodium": random.normal(140, 5, n),
            "lactate": random.lognormal(0.6, 0.6, n),
            "noise": random.normal(0, 1, n),
            "ward": random.choice(["a", "b", "c"], n),
            "smoker": random.binomial(1, 0.3, n),
            "bmi": np.where(random.random(n) < 0.1, np.nan, random.normal(27, 4, n)),
        }
    )
    log_odds = (
        0.03 * (table["age"] - 55)
        + 0.015 * (table["sodium"] - 140) ** 2
        + np.log(table["lactate"])
        + table["ward"].map({"a": 0, "b": 0.6, "c": -0.4})
        + 0.5 * table["smoker"]
        - 2
    )
    died = random.binomial(1, expit(log_odds))
    return table.assign(died=died, days=np.exp(2 + log_odds / 3 + random.normal(0, 0.6, n)))


def recorded(name):
    return pd.DataFrame(json.loads(RECORDED.read_text())[name])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cohort().to_csv(folder / "cohort.csv", index=False)
        pd.DataFrame(GRIDS).to_csv(folder / "grid.csv", index=False)
        subprocess.run(["Rscript", "-"], input=SCRIPT, text=True, cwd=folder, check=True)
        tables = {
            path.stem: pd.read_csv(path, index_col=0).map(lambda x: float(f"{x:.8g}"))
            for path in sorted(folder.glob("*.csv"))
            if path.stem not in ("cohort", "grid")
        }
    lines = [f'"{name}": {json.dumps(table.to_dict("list"))}' for name, table in tables.items()]
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
