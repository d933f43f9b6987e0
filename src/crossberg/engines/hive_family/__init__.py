"""The SQL dialect and the HiveServer2 protocol that Hive and Spark share."""
