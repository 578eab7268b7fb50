-- A small Nsight Systems export: processes 1 and 2 share a GPU, which they know
-- by different ordinals. A global id is pid * 2^24 + tid.
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
INSERT INTO StringIds VALUES
  (1, 'cudaLaunchKernel_v7000'), (2, 'cudaStreamSynchronize_v3020'),
  (3, 'hog'), (4, 'mine'), (5, 'main'), (6, '/home/SECRET/app'),
  (7, '/usr/lib/libcudart.so.12'), (8, '0x7f00'), (9, 'TOKEN=SECRET'),
  (10, 'cudaEventRecord_v3020'), (11, 'cudaEventSynchronize_v3020'),
  (12, 'step'), (13, 'later');

CREATE TABLE PROCESSES (globalPid, pid, name);
INSERT INTO PROCESSES VALUES (1 << 24, 1, 'one'), (2 << 24, 2, 'two'), (3 << 24, 3, 'SECRET');

CREATE TABLE TARGET_INFO_GPU (id, name, uuid);
INSERT INTO TARGET_INFO_GPU VALUES (0, 'GPU', 'aa'), (1, 'GPU', 'bb');
CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);
INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (0, 0, 1), (1, 1, 1), (1, 0, 2);

CREATE TABLE CUDA_CALLCHAINS (id, symbol, module, unresolved, stackDepth);
INSERT INTO CUDA_CALLCHAINS VALUES (1, 8, 7, 1, 0), (1, 5, 6, NULL, 1);

CREATE TABLE NVTX_EVENTS (start, end, eventType, text, textId, globalTid);
INSERT INTO NVTX_EVENTS VALUES
  (0, NULL, 59, NULL, 12, (2 << 24) + 2), (5, NULL, 34, 'mark', NULL, (2 << 24) + 2);

CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId, callchainId);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES
  (0, 10, (1 << 24) + 1, 1, 1, 1),
  (100, 110, (2 << 24) + 2, 1, 1, NULL),
  (110, 610, (2 << 24) + 2, 2, 2, NULL),
  (610, 620, (2 << 24) + 2, 3, 1, NULL),
  (620, 630, (2 << 24) + 2, 4, 10, NULL),
  (630, 640, (2 << 24) + 2, 5, 1, NULL),
  (640, 1000, (2 << 24) + 2, 6, 11, NULL);

CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, correlationId, globalPid, demangledName);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
  (10, 500, 1, 7, 1, 1 << 24, 3),
  (500, 600, 0, 7, 1, 2 << 24, 4),
  (620, 700, 0, 7, 3, 2 << 24, 4),
  (700, 900, 0, 7, 5, 2 << 24, 13);

CREATE TABLE CUPTI_ACTIVITY_KIND_CUDA_EVENT (streamId, correlationId, globalPid, eventId);
INSERT INTO CUPTI_ACTIVITY_KIND_CUDA_EVENT VALUES (7, 4, 2 << 24, 9);
CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (start, end, deviceId, streamId, correlationId, globalPid, eventId);
INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES
  (110, 610, 0, 7, 2, 2 << 24, 4294967295), (640, 1000, 0, 4294967295, 6, 2 << 24, 9);
