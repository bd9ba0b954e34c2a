CREATE TABLE meta (format INTEGER NOT NULL, shipped VARCHAR);

CREATE TABLE sweeps (
    sweep_id VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    preset VARCHAR,
    protocol VARCHAR,
    degradation VARCHAR,
    steps INTEGER,
    synthetic BOOLEAN NOT NULL,
    native_gsd_m DOUBLE,
    pansharpened BOOLEAN,
    classes INTEGER,
    block_px INTEGER,
    fingerprint VARCHAR,
    recipe VARCHAR,
    convention VARCHAR NOT NULL,
    citation VARCHAR,
    note VARCHAR
);

CREATE TABLE runs (
    run_id VARCHAR NOT NULL,
    sweep_id VARCHAR NOT NULL,
    bands VARCHAR,
    n_bands INTEGER,
    level DOUBLE,
    seed INTEGER,
    mean_of INTEGER,
    iou DOUBLE,
    iou_low DOUBLE,
    iou_high DOUBLE,
    iou_val DOUBLE,
    iou_coarse DOUBLE,
    iou_ceiling DOUBLE,
    miou DOUBLE,
    f1 DOUBLE,
    precision DOUBLE,
    recall DOUBLE,
    accuracy DOUBLE,
    area_bias DOUBLE,
    boundary_f DOUBLE,
    goc DOUBLE,
    guc DOUBLE,
    gtc DOUBLE,
    small_parcel_recall DOUBLE,
    bootstrap_blocks INTEGER,
    bootstrap_block_px INTEGER,
    best_step INTEGER,
    levelled_off BOOLEAN,
    own_seconds DOUBLE,
    parent_seconds DOUBLE,
    tile_seconds DOUBLE,
    device VARCHAR
);

CREATE TABLE block_counts (
    run_id VARCHAR NOT NULL,
    scene INTEGER NOT NULL,
    block_row INTEGER NOT NULL,
    block_col INTEGER NOT NULL,
    truth TINYINT NOT NULL,
    predicted TINYINT NOT NULL,
    pixels BIGINT NOT NULL
);

CREATE TABLE class_scores (run_id VARCHAR NOT NULL, number TINYINT, class VARCHAR NOT NULL, iou DOUBLE);

CREATE TABLE block_shapes (
    run_id VARCHAR NOT NULL,
    scene INTEGER NOT NULL,
    block_row INTEGER NOT NULL,
    block_col INTEGER NOT NULL,
    pixels BIGINT NOT NULL,
    predicted_outline BIGINT NOT NULL,
    predicted_outline_near BIGINT NOT NULL,
    true_outline BIGINT NOT NULL,
    true_outline_near BIGINT NOT NULL,
    predicted_area BIGINT NOT NULL,
    over_classified BIGINT NOT NULL,
    under_classified BIGINT NOT NULL,
    total_error BIGINT NOT NULL,
    small_area BIGINT NOT NULL,
    small_found BIGINT NOT NULL
);

CREATE TABLE probability_counts (
    run_id VARCHAR NOT NULL,
    part VARCHAR NOT NULL,
    percent TINYINT NOT NULL,
    negatives BIGINT NOT NULL,
    positives BIGINT NOT NULL
);

CREATE TABLE overlap_rates (
    run_id VARCHAR NOT NULL,
    baseline_id VARCHAR NOT NULL,
    error VARCHAR NOT NULL,
    ror DOUBLE,
    chance DOUBLE
);

CREATE TABLE validation_scores (run_id VARCHAR NOT NULL, score VARCHAR NOT NULL, value DOUBLE);

CREATE TABLE scene_scores (run_id VARCHAR NOT NULL, scene VARCHAR NOT NULL, iou DOUBLE, pixels BIGINT);

CREATE TABLE curves (
    run_id VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    loss DOUBLE,
    validation_loss DOUBLE,
    validation_score DOUBLE
);

CREATE TABLE crop_scores (
    study_id VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    samples VARCHAR NOT NULL,
    synthetic BOOLEAN NOT NULL,
    method VARCHAR NOT NULL,
    preset VARCHAR NOT NULL,
    split VARCHAR NOT NULL,
    stage VARCHAR NOT NULL,
    class VARCHAR,
    n INTEGER,
    oa DOUBLE,
    oa_low DOUBLE,
    oa_high DOUBLE,
    kappa DOUBLE,
    kappa_low DOUBLE,
    kappa_high DOUBLE,
    pa DOUBLE,
    pa_low DOUBLE,
    pa_high DOUBLE,
    ua DOUBLE,
    ua_low DOUBLE,
    ua_high DOUBLE,
    f1 DOUBLE,
    f1_low DOUBLE,
    f1_high DOUBLE,
    settings VARCHAR,
    citation VARCHAR
);

CREATE VIEW results AS
SELECT
    run_id, sweep_id, source, dataset, model, protocol, degradation, bands, n_bands, level,
    round(native_gsd_m * pow(2, level), 4) AS gsd_m, steps, seed,
    iou, iou_low, iou_high, iou_val, iou_coarse, iou_ceiling, miou, f1, precision, recall, accuracy, area_bias,
    boundary_f, goc, guc, gtc, small_parcel_recall, best_step, levelled_off,
    own_seconds + coalesce(parent_seconds / count(*) OVER (PARTITION BY sweep_id, seed), 0) AS train_seconds,
    tile_seconds, device, bootstrap_blocks, bootstrap_block_px, mean_of, preset, classes, synthetic,
    convention, citation, note
FROM runs JOIN sweeps USING (sweep_id);
