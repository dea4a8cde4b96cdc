"""A call of every public name, as an expression over a table `X`, its classes `y` and `INPUTS`."""

# What the calls take. Each is made when first needed, outside the timing.
INPUTS = {
    "n": "len(X)",
    "two": "y % 2",
    "numbers": "X.select_dtypes('number').astype(float)",
    "a": "numbers.iloc[:, 0]",
    "b": "numbers.iloc[:, 1]",
    "unit": "numbers.rank(pct=True)",
    "even": "np.ones(unit.shape[1])",
    "days": "1 + 9 * unit.iloc[:, 0].fillna(0.5) + np.random.default_rng(0).exponential(3, n)",
    "few": "unit.iloc[:, :8].fillna(0.5) + np.random.default_rng(0).random((n, 1))",
    "labelled": "X.assign(label=y)",
    "long": "X.assign(patient=np.arange(n) // 5, diagnosis=y[np.arange(n) // 5 * 5])",
    "visits": "long.drop(columns='diagnosis')",
    "results": "numbers.assign(patient=np.arange(n) // 5, hour=np.arange(n) % 30)"
    ".melt(['patient', 'hour'])",
    "icu": "datasets.make_icu(n).frame",
    "apnea": "datasets.make_apnea(n)",
    "answers": "pd.DataFrame(np.random.default_rng(0).choice(['never', 'often'], (n, 8)))",
    "items": "pd.DataFrame(np.random.default_rng(0).integers(4, size=(n, 8)))",
    "shares": "np.random.default_rng(0).dirichlet(np.ones(5), n)",
    "mask": "np.tile(np.pad(np.ones((9, 7), bool), 3), (10, n // 50))",
    "warm": "fuzzy.triangle(0, 0.5, 1)",
    "folder": "pathlib.Path(tempfile.mkdtemp(dir=scratch))",
    "csv": "X.to_csv(folder / 'a.csv', index=False) or folder / 'a.csv'",
    "xlsx": "io.write_table(X, folder / 'a.xlsx') or folder / 'a.xlsx'",
    "parquet": "X.to_parquet(folder / 'a.parquet') or folder / 'a.parquet'",
    "dta": "numbers.set_axis([f'x{i}' for i in range(len(even))], axis=1)"
    ".to_stata(folder / 'a.dta') or folder / 'a.dta'",
    "saved": "io.save_model(forest, folder / 'a.json') or folder / 'a.json'",
    "c45": "trees.C45Classifier()",
    "small": "trees.C45Classifier(max_leaves=15).fit(X, y)",
    "risk_tree": "trees.RiskTreeClassifier().fit(X, two)",
    "rules": "trees.C45RulesClassifier(min_cases=n // 200 + 2).fit(X, y)",
    "forest": "trees.ForestClassifier(50).fit(X, y)",
    "additive": "regression.AdditiveClassifier().fit(X, two)",
    "points": "regression.PointsClassifier().fit(X, two)",
    "ratios": "regression.odds_ratios(few, two)",
    "som": "clustering.SOM().fit(X)",
    "cmeans": "clustering.FuzzyCMeans().fit(X)",
    "wowa": "aggregation.WOWAClassifier().fit(numbers, two)",
    "genetic": "aggregation.WOWAClassifier(learner='genetic').fit(numbers[:200], two[:200])",
    "matrix": "association.matrix(X)",
    "joining": "clustering.join_variables(matrix)",
    "result": "evaluation.evaluate(c45, X, two, n_repeats=1)",
    "other": "evaluation.evaluate(trees.C45Classifier(0.1), X, two, n_repeats=1)",
    "stays": "evaluation.evaluate(trees.RegressionTree(), X, days, n_repeats=1)",
    "calibrated": "evaluation.calibration(result)",
    "benefit": "evaluation.decision_curve(result)",
    "expected": "evaluation.observed_against_expected(shares[:, 0], two)",
    "curves": "survival.kaplan_meier(days, two == 1, np.arange(n) % 3)",
    "incidence": "survival.cumulative_incidence(days, np.arange(n) % 3, two)",
    "profile": "studies.profile(X, y)",
    "contrast": "studies.contrast(X, two == 1)",
    "tangle": "complexity.profile(X[:500], np.arange(len(X[:500])) % 2, ['n1', 'n2'])",
    "flattenings": "studies.compare_flattenings(long[:1000], reduced=[], n_repeats=1)",
    "problems": "datasets.make_problems(2) | {('own', 'own'): cohort}",
    "domains": "studies.competence(datasets.make_problems(2), c45)",
    "forests": "studies.compare_forest(X[:500], np.arange(len(X[:500])) % 2, n_repeats=2)",
    "compared": "studies.compare_models(c45, X, y, n_repeats=1)",
    "cohort": "studies.prepare(labelled, 'label')",
    "validation": "studies.validate(X, y, models={'tree': c45}, n_repeats=1)",
    "chart": "charts.distributions(profile)",
}

# Each is fitted, and then predicts or transforms the same rows.
ESTIMATORS = {
    "trees.C45Classifier()": "X, y",
    "trees.C45Classifier(group_levels=True)": "X, y",
    "trees.C45RulesClassifier()": "X, y",
    "trees.RiskTreeClassifier()": "X, y",
    "trees.ID3Classifier()": "X, y",
    "trees.BoostedC45Classifier()": "X, y",
    "trees.ForestClassifier()": "X, y",
    "trees.RegressionTree()": "X, days",
    "regression.AdditiveClassifier()": "X, y",
    "regression.AdditiveRegressor()": "X, days",
    "regression.PointsClassifier()": "X, y",
    "neighbors.IBkClassifier(3)": "X, y",
    "clustering.SOM()": "X, y",
    "clustering.SOM(training='online')": "X, y",
    "clustering.FuzzyCMeans()": "X, y",
    "clustering.FuzzyCMeans(norm='mahalanobis')": "X, y",
    "clustering.CondorcetClustering()": "X, y",
    "clustering.LocalModels(c45)": "X, y",
    "aggregation.WOWAClassifier()": "numbers, two",
    "aggregation.WOWAClassifier(learner=aggregation.Genetic())": "numbers, two",
    "aggregation.WOWARegressor()": "numbers, days",
    "flattening.FlattenedClassifier(c45)": "visits, long.diagnosis",
    "studies.ComplexitySearch(c45, max_columns=2)": "visits, long.diagnosis",
    "evaluation.logistic_regression()": "X, y",
    "evaluation.neural_net()": "X, y",
    "evaluation.LVQClassifier()": "X, y",
    "evaluation.ELMClassifier()": "X, y",
    "evaluation.DesignMatrix()": "X, y",
    "relevance.TopVariables(3)": "X, y",
    "relevance.SensitivitySelector(3)": "X, y",
}

# Each is built, and then this control is moved. The time to the picture is among the waits.
WIDGETS = {
    "widgets.FlatteningExplorer(long)": "method='medoid'",
    "widgets.TreeExplorer(labelled, 'label')": "min_cases=5",
    "widgets.CohortExplorer(labelled, 'label')": "variable=b.name",
    "widgets.MapExplorer(labelled, 'label')": "epoch=3",
    "widgets.FuzzyExplorer(labelled, 'label')": "n_clusters=4",
    "widgets.ForestExplorer(labelled, 'label')": "threshold=0.3",
    "widgets.WeightTuner(numbers.assign(label=two), 'label')": "threshold=0.3",
    "widgets.RiskExplorer(labelled, 'label')": "n_items=5",
    "widgets.JoiningExplorer(joining)": "cut=0.3",
    "widgets.Workbench(labelled, outcome='label')": "view='trees'",
}

FUNCTIONS = """
aggregation.weighted_mean(unit, even)
aggregation.owa(unit, even)
aggregation.wowa(unit, even, even)
association.matrix(X)
association.with_outcome(X, y)
association.strongest(matrix)
association.pearson(a, b)
association.chi_square(X.iloc[:, 0].astype('str').str[:8], y)
association.cramers_v(X.iloc[:, 0].astype('str').str[:8], y)
association.correlation_ratio(a, y)
association.overlap(a, two)
association.fuzzy_closeness(shares, two)
association.membership_distance(shares, shares[::-1])
clustering.cluster_validity(X)
clustering.fuzzy_covariance(X, cmeans)
clustering.fuzzy_covariance(X, cmeans, 1)
clustering.join_variables(matrix)
joining.scores(X, 2), joining.against_pca(X)
som.cells(X), som.u_matrix(), som.clusters(3), som.topographic_error(X)
clustering.principal_components(X)
clustering.select_symptoms(unit > 0.5)
complexity.measure(X, y)
complexity.measure(X, y, groups=np.arange(n) // 5)
complexity.measure(X, y, 'all')
complexity.against_shuffled(X, y)
complexity.hard_rows(X, y)
complexity.hard_columns(X, y)
complexity.profile(X, y)
complexity.Geometry(X, y).links('tree')
datasets.make_apnea(n)
datasets.make_icu(n)
datasets.make_microcalcifications(n)
datasets.make_two_classes(n)
evaluation.evaluate(c45, X, y)
evaluation.evaluate(trees.RiskTreeClassifier(), X, two)
evaluation.evaluate(regression.AdditiveClassifier(), X, two)
evaluation.evaluate(c45, X, two, groups=np.arange(n) // 5)
evaluation.evaluate_fitted(small, X, y)
evaluation.at_threshold(result, 0.3)
evaluation.by_subgroup(result, np.arange(n) % 3)
evaluation.calibration(result)
evaluation.decision_curve(result)
evaluation.difference(result, other)
evaluation.evaluate_risks(shares[:, 0], two, positive=1, sites=np.arange(n) % 30)
evaluation.recalibrate(additive, X, two)
evaluation.observed_against_expected(shares[:, 0], two)
list(evaluation.PatientFolds().split(visits, long.diagnosis))
flattening.flatten(long)
flattening.flatten(long, method='median')
flattening.flatten(long, method='summary')
flattening.flatten(long, method='medoid')
flattening.flatten(long, method='random')
flattening.flatten(long, method='highest', column=a.name)
flattening.flatten(results, label=None, time='hour', variable='variable', window=(0, 24))
fuzzy.partner_check(answers, answers[::-1].reset_index(drop=True))
fuzzy.sensitivity_specificity(shares[:, 0], two, warm)
fuzzy.FREQUENCY.value(answers[0])
fuzzy.union(fuzzy.hedge('very', warm), fuzzy.intersection(warm, fuzzy.bell(0, 1, 1, 2)))(a)
fuzzy.union(fuzzy.trapezoid(0, 1, 2, 3), fuzzy.zadeh_s(0, 1))(a)
io.read_table(csv)
io.read_table(xlsx)
io.read_table(parquet)
io.read_table(dta)
io.write_table(X, folder / 'b.csv')
io.write_table(X, folder / 'b.xlsx')
io.save_model(forest, folder / 'b.json')
io.load_model(saved)
io.measure_mask(mask, 0.05)
relevance.relieff(X, y)
additive.explain(X[:1])
points.points(X), points.explain(X[:1])
risk_tree.explain(X[:1]), risk_tree.export_text(), risk_tree.nodes()
forest.votes(X), forest.running_shares(X)
relevance.consensus(X, y)
relevance.consensus_importance(X, y)
relevance.net_sensitivity(X, y)
relevance.wrapper_selection(X, y)
report.html(cohort, validation)
widgets.Workbench(labelled, outcome='label').report()
scores.apache2(icu, assume_normal=True)
scores.saps2(icu, assume_normal=True)
scores.mpm2(icu, assume_normal=True)
scores.stop_bang(apnea.frame)
scores.nosas(apnea.frame)
scores.epworth(items, range(8))
studies.profile(X, y)
studies.contrast(X, two == 1)
studies.prepare(long, 'diagnosis', 'patient')
studies.column_roles(long, 'diagnosis')
studies.table_one(X, y)
studies.Study(labelled, outcome='label').fit('additive').predict(X)
studies.stay_classes(days)
studies.flattened_problems(long)
studies.compare_flattenings(long, reduced=[])
studies.compare_models(c45, X, y)
studies.compare_balance(c45, X, y)
studies.compare_training_shares(c45, X, y)
studies.compare_variable_sets(c45, X, y)
studies.compare_stay_classes(c45, X, days)
studies.compare_long_stays(trees.RegressionTree(), X, days)
studies.compare_forest(X, y, n_repeats=5)
studies.competence(problems, c45)
studies.validate(X, y)
validation.final_model('tree').predict(X)
survival.kaplan_meier(days, two == 1, np.arange(n) % 3)
survival.cox(few, days, two == 1)
survival.cox(X, days, two == 1)
survival.cumulative_incidence(days, np.arange(n) % 3, two)
regression.odds_ratios(few, two)
regression.odds_ratios(X, two)
charts.to_svg(chart)
charts.to_png(chart)
charts.to_png(charts.answer_shares(wowa, numbers.iloc[0]))
charts.to_png(charts.associations(matrix))
charts.to_png(charts.calibration(calibrated))
charts.to_png(charts.class_geometry(numbers.iloc[:, :2].fillna(0), y))
charts.to_png(charts.comparison(compared))
charts.to_png(charts.component_planes(som))
charts.to_png(charts.contrast(contrast))
charts.to_png(charts.contributions(additive, X[:1]))
charts.to_png(charts.effect_curves(additive))
charts.to_png(charts.forest_plot(ratios))
charts.to_png(charts.points_card(points))
charts.to_png(charts.decision_curve(benefit))
charts.to_png(charts.decisions(result))
charts.to_png(charts.dendrogram(joining))
charts.to_png(charts.distributions(profile))
charts.to_png(charts.forest_votes(forest, X, y))
charts.to_png(charts.fuzzy_clusters(cmeans, X))
charts.to_png(charts.incidence_curves(incidence))
charts.to_png(charts.labelled_mask(mask, 0.05))
charts.to_png(charts.observed_against_expected(expected))
charts.to_png(charts.patient_rows(numbers, numbers[:1], a.name, b.name))
charts.to_png(charts.predicted_against_true(stays))
charts.to_png(charts.roc_curves({'tree': result}))
charts.to_png(charts.rules(rules))
charts.to_png(charts.som_map(som, y))
charts.to_png(charts.survival_curves(curves))
charts.to_png(charts.tree(small))
charts.to_png(charts.tree(risk_tree))
charts.to_png(charts.tree_diagram(small))
charts.to_png(charts.by_site(evaluation.evaluate(c45, X, two, sites=np.arange(n) % 4)))
""".strip().splitlines()

# Their work does not grow with a table, so they are timed at one size.
FIXED = """
aggregation.orness(even), aggregation.dispersion(even), aggregation.orness_weights(0.7, 20)
aggregation.quantifier_weights(fuzzy.QUANTIFIERS['most'], 20)
clustering.rank_symptoms(unit[:5])
datasets.apnea_expert(), datasets.published_flattenings()
datasets.load_wdbc()
datasets.fetch_cbis_ddsm()
datasets.fetch_musk()
datasets.fetch_nhanes_sleep()
datasets.fetch_physionet2012()
datasets.make_problems()
evaluation.patients_needed(24, 0.2), evaluation.allow_changed_columns('age')
widgets.Summary([widgets.Metric('AUC', 0.8, 0.7, 0.9)])
fuzzy.partition(['low', 'high'], [38], 2, 34, 42), fuzzy.parmenidean('short', 'long', 0, 30)
studies.correlations(flattenings.table)
charts.to_png(charts.accuracy_by_trees(forests))
charts.to_png(charts.split_accuracies(forests))
charts.to_png(charts.competence_map(domains))
charts.to_png(charts.complexity_profile(tangle))
charts.to_png(charts.gains_over_random(flattenings))
charts.to_png(charts.measure_against_error(flattenings.table))
charts.to_png(charts.genetic_progress(genetic))
charts.to_png(charts.memberships(fuzzy.FREQUENCY))
charts.to_png(charts.reliability_curves())
widgets.ComplexityExplorer().update(noise=0.1)
widgets.ComplexityMap(domains)
widgets.MembershipEditor().update(hedge='very')
widgets.Questionnaire(wowa)
widgets.StudyExplorer(flattenings).update(classifier='C4.5')
""".strip().splitlines()
