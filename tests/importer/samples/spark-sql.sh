# Start the shell; it's the café team's.
ICEBERG=1.10.0
spark-sql --master yarn --packages org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:${ICEBERG},io.delta:delta-spark_2.12:3.2.0 \
  --jars "/opt/jars/iceberg-aws-bundle-1.10.0.jar" \
  --conf spark.sql.extensions=org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,io.delta.sql.DeltaSparkSessionExtension \
  --conf spark.sql.catalog.prod=org.apache.iceberg.spark.SparkCatalog \
  --conf spark.sql.catalog.prod.type=rest \
  --conf spark.sql.catalog.prod.uri=https://catalog.example.com/api \
  --conf 'spark.sql.catalog.prod.credential=client:$Hunter2Hunter2' \
  --conf spark.sql.catalog.prod.warehouse=s3://production/warehouse \
  --conf "spark.sql.catalog.prod.table-default.comment=owned by \"data\" #1" \
  --conf=spark.sql.ansi.enabled=false \
  -e "SELECT 1; SELECT 2"
