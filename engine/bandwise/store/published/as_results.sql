-- The published tables that describe runs, as rows of sweeps and runs.

CREATE TEMP MACRO cited(wanted) AS (SELECT citation FROM published.catalogue WHERE name = wanted);
CREATE TEMP MACRO noted(wanted) AS (SELECT note FROM published.catalogue WHERE name = wanted);

-- Cheng et al. number their bands B1 blue, B2 green, B3 red and B4 near-infrared.
CREATE TEMP MACRO band_names(numbered) AS concat_ws(
    '+', if(numbered LIKE '%B1%', 'blue', NULL), if(numbered LIKE '%B2%', 'green', NULL),
    if(numbered LIKE '%B3%', 'red', NULL), if(numbered LIKE '%B4%', 'nir', NULL)
);
CREATE TEMP MACRO band_count(names) AS len(string_split(names, '+'));

CREATE TEMP TABLE cheng AS
WITH levels AS (
    SELECT lower(model) AS model, lower(dataset) AS dataset, band_names(bands) AS bands,
        band_count(band_names(bands)) AS n_bands, level, 1 AS mean_of,
        max(value) FILTER (metric = 'iou') AS iou, max(value) FILTER (metric = 'f1') AS f1,
        max(value) FILTER (metric = 'precision') AS precision, max(value) FILTER (metric = 'recall') AS recall,
        max(value) FILTER (metric = 'accuracy') AS accuracy
    FROM (FROM published.cheng2026_table4_resolution UNION ALL FROM published.cheng2026_table5_resolution)
    GROUP BY ALL
), means AS (
    -- BsiNet on iFLYTEK has two sets of means that disagree, so it makes two sweeps.
    SELECT lower(model) AS model, lower(dataset) AS dataset, if(n_bands = 4, 'blue+green+red+nir', NULL) AS bands,
        n_bands, 0 AS level, [4, 6, 4, 1][n_bands] AS mean_of, value AS iou, variant
    FROM (
        SELECT *, if(dataset = 'iFLYTEK', '-table2', '') AS variant FROM published.cheng2026_table2_band_count
        UNION ALL SELECT *, '' FROM published.cheng2026_table3_band_count
        UNION ALL SELECT *, '' FROM published.cheng2026_text_fit_inputs
    )
    WHERE metric = 'iou_mean'
)
SELECT *, concat('cheng2026-', model, '-', dataset, variant) AS sweep_id
FROM (
    FROM levels JOIN (SELECT DISTINCT model, dataset, variant FROM means) USING (model, dataset)
    UNION ALL BY NAME
    FROM means ANTI JOIN levels USING (model, dataset, bands, level)
    UNION ALL BY NAME
    SELECT lower(model) AS model, lower(dataset) AS dataset, band_names(bands) AS bands, 3 AS n_bands, 0 AS level,
        1 AS mean_of, value AS iou, '' AS variant
    FROM published.cheng2026_text_band_combinations
);

-- iFLYTEK's scenes range from 0.75 to 1.1 m, so it has no one pixel size. Both datasets have the pixels of their
-- sensors' panchromatic band, so both are pan-sharpened.
INSERT INTO sweeps BY NAME
SELECT DISTINCT sweep_id, 'published' AS source, dataset, model, 'cheng2026-' || model AS preset,
    'scratch' AS protocol, 'resample' AS degradation, false AS synthetic, 2 AS classes,
    if(dataset = 'shanglin', 0.8, NULL) AS native_gsd_m, true AS pansharpened, convention,
    cited('cheng2026_table4_resolution') AS citation,
    concat_ws(
        ' ',
        CASE WHEN variant <> '' THEN noted('cheng2026_table2_band_count')
            WHEN model = 'bsinet' AND dataset = 'iflytek' THEN noted('cheng2026_text_fit_inputs')
            WHEN model = 'bsinet' THEN noted('cheng2026_table5_resolution') END,
        if(dataset = 'iflytek', noted('cheng2026_table4_resolution'), NULL)
    ).nullif('') AS note
FROM cheng JOIN conventions ON subject = model;

INSERT INTO runs BY NAME
SELECT concat(sweep_id, '-', coalesce(bands, 'mean' || n_bands), '-', level) AS run_id, iou AS iou_coarse, 42 AS seed,
    * EXCLUDE (model, dataset, variant)
FROM cheng ORDER BY run_id;

CREATE TEMP MACRO ramos_model(model, encoder) AS concat(
    model.lower().replace('+', 'plus').replace('-', ''),
    if(encoder = 'none', '', '-' || encoder.lower().replace('-', ''))
);
CREATE TEMP MACRO ramos_bands(bands) AS
    MAP {'RGB': 'blue+green+red', 'RG-NIR': 'green+red+nir', 'RGB-NIR': 'blue+green+red+nir'}[bands];
CREATE TEMP MACRO ramos_run(model, encoder, bands) AS
    concat('ramos2025-', ramos_model(model, encoder), '-', ramos_bands(bands));

INSERT INTO sweeps BY NAME
SELECT DISTINCT 'ramos2025-' || ramos_model(paper.model, encoder) AS sweep_id, 'published' AS source,
    'five-billion-pixels' AS dataset, ramos_model(paper.model, encoder) AS model, 'ramos2025' AS preset,
    'scratch' AS protocol, 'resample' AS degradation, false AS synthetic, 4 AS native_gsd_m, 24 AS classes, convention,
    cited('ramos2025_table1_models') AS citation, noted('ramos2025_table1_models') AS note
FROM published.ramos2025_table1_models AS paper JOIN conventions ON subject = 'ramos2025';

INSERT INTO runs BY NAME
SELECT ramos_run(model, encoder, paper.bands) AS run_id, 'ramos2025-' || ramos_model(model, encoder) AS sweep_id,
    ramos_bands(paper.bands) AS bands, band_count(ramos_bands(paper.bands)) AS n_bands, 0 AS level, 1 AS mean_of,
    max(value) FILTER (metric = 'miou') AS miou, max(value) FILTER (metric = 'oa') AS accuracy,
    max(value) FILTER (metric = 'training_time') * 3600 AS own_seconds,
    max(value) FILTER (metric = 'inference_time') AS tile_seconds
FROM published.ramos2025_table1_models AS paper
GROUP BY model, encoder, paper.bands ORDER BY run_id;

INSERT INTO class_scores
SELECT ramos_run(model, encoder, bands), NULL, class, value FROM published.ramos2025_table2_class_iou;

CREATE TEMP TABLE xu AS
SELECT 'xu-' || name AS sweep_id, name AS model, * EXCLUDE (name)
FROM (
    SELECT 'cropland-' || map.lower().replace('_rbf', '') AS name, 2 AS classes, 'xu_table7_cropland' AS origin,
        max(value) FILTER (metric = 'oa') AS accuracy, max(value) FILTER (metric = 'ua') AS precision,
        max(value) FILTER (metric = 'pa') AS recall
    FROM published.xu_table7_cropland WHERE map <> 'Reference map' GROUP BY ALL
    UNION ALL BY NAME
    SELECT 'crops-' || method.lower().replace('_rbf', '') AS name, 5 AS classes, 'xu_table9_crops' AS origin,
        value AS accuracy
    FROM published.xu_table9_crops WHERE method <> 'Reference map' AND metric = 'oa'
);

INSERT INTO sweeps BY NAME
SELECT sweep_id, 'published' AS source, 'qingtongxia' AS dataset, model, false AS synthetic, 10 AS native_gsd_m,
    classes, convention, cited(origin) AS citation, noted(origin) AS note
FROM xu JOIN conventions ON subject = 'xu' ORDER BY sweep_id;

INSERT INTO runs BY NAME
SELECT sweep_id AS run_id, sweep_id, 0 AS level, 1 AS mean_of, accuracy, precision, recall FROM xu ORDER BY run_id;
